package web_test

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// newPhone is a Chromium 390 pixels wide, with a virtual authenticator.
func newPhone(t *testing.T) (b tab, verifyUser func(bool)) {
	b = newChromium(t, false)
	b.do(chromedp.EmulateViewport(390, 700))
	_, err := chromedp.Call(b.ctx, webauthn.Enable, webauthn.EnableParams{})
	require.NoError(t, err)
	added, err := chromedp.Call(b.ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}})
	require.NoError(t, err)
	return b, func(verified bool) {
		_, err := chromedp.Call(b.ctx, webauthn.SetResponseOverrideBits, webauthn.SetResponseOverrideBitsParams{AuthenticatorID: added.AuthenticatorID, IsBadUV: new(!verified)})
		require.NoError(t, err)
	}
}

// sees waits for some words, on a page that must fit the window.
func (b tab) sees(words, picture string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Log("the page says: ", eval[string](b, "document.body.innerText"))
		}
	}()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", words))
	assert.Zero(b.t, eval[int](b, overflow), words)
	b.photograph("team-" + picture)
}

func (b tab) tap(selector, words, picture string) {
	b.t.Helper()
	b.until("true" + settled)
	b.do(chromedp.Click(selector))
	b.sees(words, picture)
}

func TestAPasskeyInChromium(t *testing.T) {
	t.Parallel()
	const button = ".passkey button"
	keygen := kgovtest.Need(t, "ssh-keygen")
	b, verifyUser := newPhone(t)
	w := kgovtest.New(t, kgovtest.Setting("quorum", "2"), []statement.Change{
		{Op: statement.PutAccount, Account: "ACC-dee", Kind: statement.Human}, {Op: statement.GrantRole, Account: "ACC-dee", Role: statement.RoleAdmin},
	})
	server, link := serveTeam(t, w)

	b.do(chromedp.Navigate(server))
	b.tap(button, "nothing was sent", "no-passkey")

	invitation := link("ana", "invite", "ACC-dee")
	b.do(chromedp.Navigate(invitation))
	b.sees("You are invited", "invited")
	b.tap(button, "ACC-ana invites you to vote as ACC-dee", "welcome")
	b.tap(button, "One more step", "proof")
	b.tap(button, "Your passkey is proposed", "proposed")
	fingerprint, enrolment := eval[string](b, `document.getElementById("fingerprint").textContent`), eval[string](b, `document.querySelector(".mono").textContent`)
	b.do(chromedp.Navigate(invitation))
	b.tap(button, "the invitation was used", "spent")

	shown := w.Kgov(0, "ana", "ticket", "show", enrolment).Stdout
	assert.Contains(t, shown, fingerprint)
	assert.Contains(t, shown, "whoever opened the link made this key")
	w.Approve(statement.TicketID(enrolment), "ana")
	b.do(chromedp.Navigate(server))
	b.tap(button, "once the admins have approved", "too-early")
	w.Approve(statement.TicketID(enrolment), "ben")

	// The link of a notification leads through the login to its ticket.
	id := ask(w, "bot", "q3")
	b.do(chromedp.Navigate(server + "/ticket?id=" + string(id)))
	b.sees("Log in with a passkey", "login")
	b.tap(button, "Voting on", "ticket")
	b.tap(".ballot .approve", "Sign your vote", "sign")
	verifyUser(false)
	b.tap(button, "did not verify its user", "unverified")
	b.sees("unlock the passkey when the device asks", "unverified")
	require.Empty(t, w.Show(id).Votes)
	verifyUser(true)
	b.do(chromedp.Navigate(server + "/ticket?id=" + string(id)))
	b.tap(".offers summary", "any number of times", "offers")
	b.tap(".ballot [name=offer]", "Sign your vote", "lasting")
	b.tap(button, "1 of 2 from admin", "approved")
	vote := w.Show(id).Votes[0]
	assert.EqualValues(t, fingerprint, vote.Key)
	assert.Equal(t, &statement.Lasting{Seconds: 3600}, vote.Lasting)

	export := w.Kgov(0, "", "audit", "export").Stdout
	elsewhere := w.Command("", "audit", "verify", w.Write("log.jsonl", export))
	elsewhere.Dir, elsewhere.Env = t.TempDir(), []string{"HOME=" + t.TempDir()}
	assert.Zero(t, kgovtest.Capture(t, elsewhere).Code, "an audit with no store")
	var logged statement.Envelope
	require.NoError(t, json.Unmarshal([]byte(strings.Split(export, "\n")[vote.Record]), &logged))
	holder, err := w.Holder(t.Context(), vote.Key)
	require.NoError(t, err)
	for signed, good := range map[string]bool{logged.Statement: true, strings.Replace(logged.Statement, "approve", "reject", 1): false} {
		verify := exec.CommandContext(t.Context(), keygen, "-Y", "verify", "-n", "kgov", "-I", "ACC-dee",
			"-f", w.Write("signers", "ACC-dee "+holder.Key.Public+"\n"), "-s", w.Write("vote.sig", logged.Signature))
		verify.Stdin = strings.NewReader(signed)
		output := kgovtest.Capture(t, verify)
		assert.Equal(t, good, output.Code == 0 && strings.Contains(output.Stdout, `Good "kgov" signature for ACC-dee`), output)
	}

	// An open page clears itself when its key is revoked.
	b.do(chromedp.Navigate(server + "/account?id=ACC-dee"))
	b.sees("Revoke", "account")
	w.Approve(propose(w, "lost", statement.Change{Op: statement.RevokeKey, Fingerprint: vote.Key}), "ana")
	b.sees("Log in with a passkey", "cleared")
	b.tap(button, "is revoked", "revoked")

	b.do(chromedp.Navigate(link("cy", "login")))
	b.tap(button, "you logged in with a link", "read-only")
	b.tap(".me button:last-child", "Log in with a passkey", "logged-out")
}

// serveTeam starts kgov serve. It returns the inbox's address, and a way to ask that server for a link.
func serveTeam(t *testing.T, w *kgovtest.World) (server string, link func(name string, args ...string) string) {
	p := startUI(t, w.Command("", "serve", "--listen", "127.0.0.1:0"))
	p.expect(`"url":"`)
	server, err := p.screen.ReadString('"')
	require.NoError(t, err)
	go func() { _, _ = io.Copy(io.Discard, p.screen) }()
	server = strings.TrimSuffix(server, `"`)
	return server, func(name string, args ...string) string {
		return strings.TrimSpace(w.Kgov(0, name, append([]string{"account", "--db", server}, args...)...).Stdout)
	}
}
