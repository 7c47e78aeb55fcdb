package cli_test

import (
	"encoding/csv"
	"encoding/json"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func reported(w *kgovtest.World, flags ...string) []kernel.Action {
	var report struct{ Rows []kernel.Action }
	require.NoError(w.T, json.Unmarshal([]byte(w.Kgov(0, "", append([]string{"audit", "report", "-f", "json"}, flags...)...).Stdout), &report))
	return report.Rows
}

func approversOf(action kernel.Action) (names []string) {
	for _, approver := range action.Approvers {
		names = append(names, strings.TrimPrefix(string(approver.Account), "ACC-"))
	}
	return names
}

func revocation(name string) statement.Change {
	return statement.Change{Op: statement.RevokeKey, Fingerprint: validation.Fingerprint(kgovtest.Key(name).PublicKey())}
}

func setClock(w *kgovtest.World, moment string) time.Time {
	at, err := time.Parse(time.RFC3339, moment)
	require.NoError(w.T, err)
	w.Advance(at.Sub(w.Now()))
	return at
}

func TestAReportNamesTheVotesThatCountedThen(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Human("dee", statement.RoleAdmin), kgovtest.Human("eve", statement.RoleAdmin))
	request := kernel.Request{Action: "pay", Resource: "rent", Reason: "it is due", Notes: &statement.Notes{Commit: "aaa"}}
	ticket := w.Ask("bot", request).Ticket
	w.Approve(ticket, "ben", "cy", "dee", "eve")
	_, err := w.Cast("cy", ticket, statement.Retract)
	require.NoError(t, err)
	w.Change(revocation("dee"), statement.Change{Op: statement.UngrantRole, Account: "ACC-eve", Role: statement.RoleAdmin})
	request.Reason, request.Notes = "another story", &statement.Notes{Commit: "bbb"}
	require.True(t, w.Ask("bot", request).Allowed())
	w.Change(revocation("ben"))

	run := reported(w)[1]
	assert.Equal(t, []string{"ben"}, approversOf(run))
	assert.Equal(t, kernel.Description{What: "pay rent", Reason: "another story", Commit: "bbb"}, run.Description)
	assert.Equal(t, &kernel.Description{What: "pay rent", Reason: "it is due", Commit: "aaa"}, run.Approved)
	assert.Equal(t, kernel.Unknown, run.Outcome)
	assert.Regexp(t, `another story +ACC-ben \(read another reason, commit\) +bbb`, w.Kgov(0, "", "audit", "report").Stdout)
}

func TestOnlyAPersonCountsAsAnAuthor(t *testing.T) {
	w := kgovtest.New(t)
	for _, author := range []statement.AccountID{"ACC-bot", "ACC-ben"} {
		request := kernel.Request{Action: "pay", Resource: "rent", For: author}
		w.Approve(w.Ask("bot", request).Ticket, "ana")
		require.True(t, w.Ask("bot", request).Allowed())
	}
	rows := reported(w)
	assert.Equal(t, kernel.DutiesAuthorUnnamed, rows[0].Duties)
	assert.Equal(t, kernel.DutiesSeparated, rows[1].Duties)
}

func TestAnUnsetVariableSwitchesNoSafeguardOff(t *testing.T) {
	w := kgovtest.New(t)
	for _, line := range []string{
		"request pay rent --for", "tray run deploy --for", "mcp --for", "audit verify --witnessed-since", "audit checkpoint --sign",
		"link --store-id", "serve --store-id",
	} {
		assert.Contains(t, w.Kgov(2, "bot", append(strings.Fields(line), "")...).Stderr, "it is empty", line)
	}
}

func TestAReportTellsWhatOnePersonChangedAlone(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Setting("quorum", "2"), kgovtest.Human("dee", statement.RoleAdmin), kgovtest.Human("eve"))
	propose := func(name, reason string, change statement.Change) kernel.Decision {
		decision, err := w.Propose(t.Context(), kgovtest.Key(name), reason, change)
		require.NoError(t, err)
		return decision
	}
	// The vote of one whom the change removes still counted, and a second proposal only joins the first.
	removal := statement.Change{Op: statement.SuspendAccount, Account: "ACC-dee"}
	propose("dee", "I am leaving", removal)
	propose("ben", "joining in", removal)
	w.Approve(propose("eve", "on call", statement.Change{Op: statement.GrantRole, Account: "ACC-eve", Role: "sre"}).Ticket, "ana", "cy")
	propose("ana", "never passed", statement.Change{Op: statement.GrantRole, Account: "ACC-ana", Role: "sre"})
	propose("cy", "it ran wild", statement.Change{Op: statement.SuspendAccount, Account: "ACC-bot"})
	propose("eve", "lost it", revocation("eve"))

	var got []string
	for _, row := range reported(w) {
		got = append(got, strings.Join([]string{string(row.Requester), row.Reason, strings.Join(approversOf(row), "+"), string(row.Duties)}, ", "))
	}
	assert.Equal(t, []string{
		"ACC-dee, I am leaving, dee+ben, separated", "ACC-eve, on call, ana+cy, separated",
		"ACC-cy, it ran wild, cy, lone_admin", "ACC-eve, lost it, , own_key",
	}, got)
}

func TestAReportHasEachUseOfALastingApproval(t *testing.T) {
	w := kgovtest.New(t)
	w.Kgov(75, "bot", "exec", "--reason", "greeting", "--", "echo", "hello")
	ticket := regexp.MustCompile(`TKT-[0-9a-f-]+`).FindString(w.Kgov(0, "", "ticket", "list", "-f", "json").Stdout)
	w.Kgov(0, "ana", "ticket", "approve", ticket, "--lasting", "1h", "--any-args", "--yes")
	w.Kgov(0, "bot", "exec", "--", "echo", "hello")
	w.Kgov(0, "bot", "exec", "--", "echo", "hello", "world")

	rows := reported(w)
	require.Len(t, rows, 2)
	for i, row := range rows {
		assert.Equal(t, i+1, row.Lasting.Use)
		assert.Equal(t, []string{"ana"}, approversOf(row))
		assert.Equal(t, kernel.Succeeded, row.Outcome)
	}
	assert.Nil(t, rows[0].Approved)
	assert.Equal(t, "greeting", rows[0].Reason)
	assert.Equal(t, "echo hello world", rows[1].What)
	assert.Empty(t, rows[1].Reason, "the reason was given for another command")
	assert.Contains(t, w.Kgov(0, "", "audit", "report", "-f", "csv").Stdout, `for any further arguments; the approvers read the request ""echo hello""`)
}

func TestAReportsPeriodFollowsDaysAndZones(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", `permit (principal, action == Action::"read", resource);`))
	var first kernel.Decision
	for _, moment := range []string{"2099-03-01T22:59:50Z", "2099-03-01T23:59:50Z", "2099-03-02T00:00:00Z", "2099-03-03T12:00:00Z", "2099-03-04T00:00:00Z"} {
		setClock(w, moment)
		decision := w.Ask("bot", kernel.Request{Action: "read", Resource: moment[8:13]})
		if first.Record == 0 {
			first = decision
		}
	}
	require.NoError(t, w.Finish(t.Context(), first, 0, nil))
	for flags, want := range map[string]string{
		"--until 2099-03-01":                                            "01T22 01T23",
		"--until 1.Mar.2099":                                            "01T22 01T23",
		"--since 2099-03-02 --until 2099-03-03":                         "02T00 03T12",
		"--since 2099-03-02 --until 2099-03-02 --zone Europe/Berlin":    "01T23 02T00",
		"--since 2099-03-03 --until 2099-03-03 --zone America/New_York": "03T12 04T00",
		"--since 2099-03-02T00:00+01:00 --until 2099-03-03T11:59:59Z":   "01T23 02T00",
	} {
		var got []string
		for _, row := range reported(w, append(strings.Fields(flags), "--all")...) {
			got = append(got, strings.TrimPrefix(row.What, "read "))
		}
		assert.Equal(t, want, strings.Join(got, " "), flags)
	}
	assert.Equal(t, kernel.Succeeded, reported(w, "--all", "--until", "2099-03-01")[0].Outcome, "it finished days after the period")
	assert.Contains(t, w.Kgov(0, "", "audit", "report", "--until", "2099-03-31").Stdout, "shows nothing later")
}

func TestAccessIsAsItStoodThen(t *testing.T) {
	w := kgovtest.New(t)
	start := setClock(w, "2099-03-01T12:00:00Z")
	w.Change(
		statement.Change{Op: statement.PutAccount, Account: "ACC-dee", Kind: statement.Human},
		statement.Change{Op: statement.GrantRole, Account: "ACC-dee", Role: "sre", Expires: start.AddDate(0, 0, 1)},
		statement.Change{Op: statement.AddKey, Account: "ACC-dee", Key: kgovtest.Public(kgovtest.Key("dee")), Expires: start.AddDate(0, 0, 4)},
	)
	setClock(w, "2099-03-03T12:00:00Z")
	w.Change(statement.Change{Op: statement.SuspendAccount, Account: "ACC-dee"})
	setClock(w, "2099-03-04T12:00:00Z")
	w.Change(statement.Change{Op: statement.ResumeAccount, Account: "ACC-dee"})
	setClock(w, "2099-03-06T12:00:00Z")
	w.Change(revocation("dee"))

	for at, want := range map[string]string{
		"2099-03-02T11:59:59Z": `active +sre \(until 2099-03-02 12:00:00Z\) +SHA256:\S+ \(working, expires 2099-03-05`,
		"2099-03-02T12:00:00Z": `active +- +SHA256:\S+ \(working`,
		"2099-03-03":           `suspended +- +SHA256:\S+ \(suspended`,
		"2099-03-05":           `active +- +SHA256:\S+ \(expired at 2099-03-05 12:00:00Z\)`,
		"2099-12-31":           `active +- +SHA256:\S+ \(revoked\)`,
	} {
		assert.Regexp(t, `ACC-dee +human +`+want, w.Kgov(0, "", "audit", "access", "--at", at).Stdout, at)
	}
	assert.NotContains(t, w.Kgov(0, "", "audit", "access", "--at", "2099-02-28").Stdout, "ACC-dee")
	before := w.Kgov(0, "", "audit", "access", "--at", "2001-01-01").Stdout
	assert.Contains(t, before, "the store was not made until")
	assert.NotContains(t, before, "human")
}

func TestEvidenceSurvivesAClockThatRanAhead(t *testing.T) {
	w := kgovtest.New(t)
	w.Advance(1000 * time.Hour)
	w.Ask("bot", kernel.Request{Action: "report.read", Resource: "q3"})
	w.Advance(-1000 * time.Hour)
	w.Kgov(0, "ana", "db", "reset-clock", "--yes")
	w.Change(kgovtest.Human("dee")...)

	tomorrow := time.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly)
	assert.Contains(t, w.Kgov(0, "", "audit", "access", "--at", tomorrow).Stdout, "ACC-dee")
	rows := reported(w, "--until", tomorrow)
	require.Len(t, rows, 2)
	assert.Contains(t, rows[0].What, "reset the log's time")
	assert.Equal(t, kernel.DutiesSelfApproved, rows[0].Duties)
}

func TestUsersTextStaysTextInAReport(t *testing.T) {
	w := kgovtest.New(t, kgovtest.Policy("POL-all", `permit (principal, action == Action::"read", resource);`))
	reasons := [][2]string{
		{`=HYPERLINK("x")`, `'=HYPERLINK("x")`}, {"+1", "'+1"}, {"-rf", "'-rf"}, {"@SUM(A1)", "'@SUM(A1)"}, {"＝1+1", "'＝1+1"},
		{"\t=1+1", `"\t=1+1"`}, {"one\r\n=two", `"one\r\n=two"`}, {"a;=1+1; b", "a;'=1+1; b"}, {"a;ACC-ana;yes", "a;ACC-ana;yes"}, {`a, "b"`, `a, "b"`}, {"'tis", "''tis"},
		{"007", "'007"}, {"1e5", "'1e5"}, {"3/4", "'3/4"}, {"Mar 1", "'Mar 1"}, {"TRUE", "'TRUE"}, {"3 fixes", "3 fixes"}, {"Zoë 日本", "Zoë 日本"},
		{"a\u202eb", `"a\u202eb"`}, {"</p></td><script>alert(1)</script>&amp;", "</p></td><script>alert(1)</script>&amp;"},
	}
	for _, reason := range reasons {
		w.Ask("bot", kernel.Request{Action: "read", Resource: "<img src=x>", Reason: reason[0], Params: map[string]string{"a": reason[0]}})
	}
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)

	sheet, hasMark := strings.CutPrefix(w.Kgov(0, "", "audit", "report", "--all", "-f", "csv").Stdout, "\ufeff")
	assert.True(t, hasMark)
	assert.Equal(t, len(reasons)+1, strings.Count(sheet, "\n"))
	assert.NotContains(t, regexp.MustCompile(`"[^"]*"`).ReplaceAllString(sheet, ""), ";", "a reader that splits there too would shift the columns")
	cells, err := csv.NewReader(strings.NewReader(sheet)).ReadAll()
	require.NoError(t, err)
	require.Equal(t, "reason", cells[0][7])
	rows := reported(w, "--all")
	for i, reason := range reasons {
		assert.Equal(t, reason[1], cells[i+1][7])
		assert.Equal(t, reason[0], rows[i].Reason)
	}
	checkpoint, err := w.Checkpoint(t.Context())
	require.NoError(t, err)
	assert.Subset(t, cells[1], []string{string(checkpoint.Store), string(checkpoint.Root)})

	page := w.Kgov(0, "", "audit", "report", "--all", "-f", "html").Stdout
	for _, tag := range regexp.MustCompile(`</?(\w+)`).FindAllStringSubmatch(page, -1) {
		assert.Contains(t, strings.Fields("html head meta title style body main h1 h2 dl dt dd p div table thead tbody tr th td"), tag[1])
	}
	assert.Contains(t, html.UnescapeString(page), reasons[len(reasons)-1][0])
	assert.NotContains(t, page, "\u202e")
	assert.Contains(t, page, string(checkpoint.Root))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	assert.Empty(t, left)
}
