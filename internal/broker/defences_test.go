package broker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// A removal takes one defence out of the source. Its test must then fail.
type removal struct{ defence, file, with, without, pkg, test string }

func removals() []removal {
	const broker, proxy = "internal/broker", "internal/command/proxy"
	return []removal{
		{"no look-up before the allow", proxy + "/proxy.go", "named := err != nil\n", "named := err != nil\n_, _ = p.resolve(ctx, target.Host)\n",
			proxy, "TestNoNameIsLookedUpBeforeItIsAllowed"},
		{"a name's addresses are checked", proxy + "/proxy.go", "if named && isLocal(address, own) {", "if false {", proxy, "TestALocalAddressNeedsAPermitThatNamesIt"},
		{"a written address is checked", proxy + "/proxy.go", "!named && isLocal(literal, own)", "false", proxy, "TestALocalAddressNeedsAPermitThatNamesIt"},
		{"only a permit that names it", "internal/rules/governor/connect.go", "m.NamesResource(host)", "true", proxy, "TestALocalAddressNeedsAPermitThatNamesIt"},
		{"the checked address is dialled", proxy + "/proxy.go", "netip.AddrPortFrom(address, target.Port).String()", "target.String()",
			proxy, "TestTheAddressThatWasCheckedIsDialled"},
		{"each connection is decided", proxy + "/gate.go", "p.stillAllows(ctx, earlier.Decision, today)", "earlier.Allowed()", proxy, "TestAChangeOfPolicyCountsAtOnce"},
		{"no claim to be brokered is signed", "internal/command/boundary/desk.go", "if madeOutside(body.Request) {", "if false {", broker, "TestTheBrokerSignsNoClaimToBeItsOwnWork"},
		{"a ticket binds being brokered", "pkg/statement/vote.go", "command := *r.Command\n", "command := *r.Command\ncommand.Brokered = false\n",
			broker, "TestATicketThatWasNotShownAsBrokeredRunsNothingOutside"},
		{"a typed command has no name", "internal/command/boundary/entry.go", "Program: typed.Program,", "Name: typed.Name, Program: typed.Program,",
			broker, "TestOnlyTheWordsOfACommandAreBelieved"},
		{"the broker logs its own runs' ends", "internal/command/boundary/desk.go", "madeOutside(start.Request())", "false", broker, "TestTheAgentCannotSayHowABrokeredRunEnded"},
		{"stored files are their holders'", "pkg/kernel/local_files.go", "entry.HeldBy(l.caller) ||", "true ||", broker, "TestAnAgentReadsNoStoredFileOfAnother"},
		{"paths stay inside", "internal/command/boundary/desk.go", ".Confine(tray.ConfineUntrusted)", "", broker, "TestNoAnswerTellsOfWhatIsKeptFromTheAgent"},
		{"permitted code is confined", "internal/rules/governor/code.go", "if command.Brokered && !command.Confined &&", "if false &&", broker, "TestAPermitOnWorkspaceCodeRunsItConfined"},
		{"confined is made true", "pkg/tray/start.go", "case a.confined:\n", "case false:\n", broker, "TestAPermitOnWorkspaceCodeRunsItConfined"},
		{"the hold", "pkg/tray/sandbox.go", "return a.brokered && inPlace", "return false && inPlace", broker, "TestNothingCanBeSwappedDuringARun"},
		{"commands take turns", broker + "/serve.go", "desk.InSandbox = true", "", broker, "TestNoOtherCommandSwapsAFileDuringARun"},
	}
}

// Each removal is a build, so they are tried only by `make soak`.
func TestEachTestFailsWithoutItsDefence(t *testing.T) {
	for _, r := range removals() {
		t.Run(r.defence, func(t *testing.T) {
			original := filepath.Join(kgovtest.Repository(), r.file)
			source, err := os.ReadFile(original)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), r.with))
			if os.Getenv("KGOV_SOAK") == "" {
				return
			}
			folder := t.TempDir()
			changed, overlay := filepath.Join(folder, "changed.go"), filepath.Join(folder, "overlay.json")
			replacing, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(overlay, replacing, 0o600))
			require.NoError(t, os.WriteFile(changed, []byte(strings.Replace(string(source), r.with, r.without, 1)), 0o600))
			test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-run", "^"+r.test+"$", "./"+r.pkg)
			test.Dir, test.Env = kgovtest.Repository(), append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
			output := kgovtest.Capture(t, test)
			assert.Contains(t, output.Stdout, "--- FAIL: "+r.test, output.Stderr)
			assert.NotContains(t, output.Stdout, "go build", "it must fail for want of the defence")
		})
	}
}
