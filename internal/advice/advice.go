// Package advice words the remedies that the rules name, as kgov commands.
package advice

import (
	"strings"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// Hint returns the next steps that an error suggests, one to a line.
func Hint(err error) string {
	return strings.Trim(For(remedy.Of(err))+"\n"+fault.Hint(err), "\n")
}

// For returns a remedy in words, or "" for the zero Remedy.
func For(r remedy.Remedy) string {
	wording := wordings[r.Step]
	if !strings.Contains(wording, "{") {
		return wording
	}
	return strings.NewReplacer("{about}", r.About, "{ticket}", statement.TicketID(r.About).Short(), "{detail}", r.Detail).Replace(wording)
}

var wordings = [remedy.Steps]string{
	remedy.List:               "`kgov {about} list` shows what there is",
	remedy.ListFingerprints:   "`kgov key list` shows the fingerprints",
	remedy.ListKeyOwners:      "`kgov key list` shows whose key is whose",
	remedy.ShowRecord:         "`kgov audit show {about}` says what came of it",
	remedy.ShowPolicy:         "`kgov policy show {about}` shows the rule",
	remedy.ShowSchema:         "`kgov policy schema` shows what a policy can say",
	remedy.TestParameterFirst: "`kgov policy schema` shows what a policy can use; test a parameter with `context.params has NAME` before reading it",
	remedy.ShowVoters:         "`kgov ticket show {ticket}` says who can vote",
	remedy.ShowVotes:          "`kgov ticket show {ticket}` shows the votes",
	remedy.ShowEnding:         "`kgov ticket show {ticket}` says how it ended",
	remedy.ListAccounts:       "`kgov account list` shows the accounts",
	remedy.ListTickets:        "`kgov ticket list` shows the tickets",

	remedy.UseAccountKey:  "run it with an account's key (--key FILE or KGOV_KEY); `kgov agent add ACC-ID` makes one",
	remedy.MakeKey:        "make a key with `kgov key generate FILE` or `ssh-keygen -t ed25519`",
	remedy.ReplaceKey:     "make a new key with `kgov key generate FILE`",
	remedy.EnrolKey:       "an admin can enrol a key with `kgov key add ACC-ID PUBFILE`",
	remedy.GivePublicKey:  "give an OpenSSH .pub file, a PEM public key, or ZQK's 128 hex digits",
	remedy.RevokeKeyFirst: "first run `kgov key revoke {about}`",
	remedy.UngrantFirst:   "first run `kgov account ungrant {about} ROLE`",
	remedy.ResumeAccount:  "an admin can run `kgov account resume {about}`",
	remedy.AddAdminFirst: "first add an admin with `kgov account add ACC-ID --kind human --role admin --pubkey FILE`, or in a governance file give the admins their keys; " +
		"or lower the quorum",
	remedy.AddApprover: "nobody approves their own request, or one that names them with --for: run `kgov account grant ACC-ID {about}` for another person who has a key. " +
		"A person can also ask with an agent's key (`kgov agent add ACC-ID`)",

	remedy.AdoptEntry:       "the admins can bring it back with `kgov tray adopt {about}`",
	remedy.ReviewEntry:      "review it with `kgov tray explain {about}`; if it is right, a signer runs `kgov tray sign {about}`",
	remedy.AskThroughTray:   "commands are asked for with `kgov tray run` or `kgov exec`",
	remedy.CorrectPolicy:    "an admin can correct it with `kgov policy put {about} FILE`",
	remedy.WriteWholeNumber: "write {about} as plain digits, such as 100 or -5, that fit in 64 bits",
	remedy.PermitByPolicy:   "an admin can permit it with `kgov policy put POL-ID FILE`",
	remedy.PermitAddress:    "an admin can permit `action == Action::\"net.connect\", resource == Resource::\"{about}\"` with `kgov policy put POL-ID FILE`",
	remedy.RemovePolicy:     "to drop a policy, run `kgov policy remove POL-ID`",

	remedy.ApproveAndAskAgain:   "an approver runs `kgov ticket approve {ticket}`; then make the same request again",
	remedy.SpendTicket:          "the ticket is approved: making the request spends it",
	remedy.SpendIfUnchanged:     "the ticket is approved: making the request spends it, unless what it binds has changed",
	remedy.AnotherAdminApproves: "another admin runs `kgov ticket approve {ticket}`",
	remedy.ApproverRejects:      "an approver can run `kgov ticket reject {ticket}`",
	remedy.VoteAgainst:          "run `kgov ticket reject {ticket}` to vote against it",
	remedy.WithdrawTicket:       "end one with `kgov ticket withdraw ID`, or have an admin run `kgov config set max_open_tickets N`",
	remedy.RaiseMaxLasting:      "give a shorter time, or have an admin run `kgov config set max_lasting DURATION`",
	remedy.WaitForCap:           "wait until {detail}, or have an admin run `kgov config set {about} N`",

	remedy.SignStatement:           "make one with `kgov sign FILE`",
	remedy.SignWithPasskeyAgain:    "go back and sign again, and unlock the passkey when the device asks",
	remedy.SignUnchanged:           "sign the unchanged statement with `kgov sign FILE` or `ssh-keygen -Y sign -n kgov`",
	remedy.VerifyAndPrepareAgain:   "unless the store was restored since, run `kgov audit verify --checkpoint FILE`; then prepare and sign the statement again",
	remedy.NameProject:             "name it with --project",
	remedy.GiveCheckpoint:          "give the three lines that `kgov audit checkpoint` prints",
	remedy.GiveSessionAndSeq:       "give both --session and --seq, counting from 1",
	remedy.RaiseSeq:                "send new frames with a higher --seq",
	remedy.ReuseSession:            "use one of them again, or wait for one to go idle",
	remedy.NegotiateFirst:          "run `kgov vqx negotiate --session NAME FILE` first",
	remedy.AnotherAdminResetsClock: "another admin runs `kgov db reset-clock`",
}
