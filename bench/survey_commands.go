package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A usage is a command line with its right answer. Each $PLACEHOLDER is made
// afresh before each run, off the clock. $ARGS is many words, and what follows < is
// the standard input.
type usage struct {
	line string
	as   statement.AccountID
	exit int
	want string
}

const (
	// silence is the answer of a hook that allows a call.
	silence = "(nothing)"
	// sandboxLine fails on a machine that cannot confine.
	sandboxLine = "sandbox --agent ACC-0 -- true"
)

// usages has what only reads first, and what rewrites the whole file last.
func usages() []usage {
	const applied = "applied" // and not true already, which also exits 0
	return []usage{
		{"version", admin, 0, "kgov"},
		{"help", admin, 0, "Exit codes"},
		{"completion bash", admin, 0, "bash completion"},
		{"__complete account show ACC-1", admin, 0, "ACC-10"},
		{"__complete tray run o", admin, 0, signedEntry},
		{"status", admin, 0, project},
		{"check --as ACC-0 use resource-0", admin, 0, "permitted by"},
		{"check --as ACC-0 run ok", admin, 0, "trusted"},
		{"check --as ACC-0 -- true ad-hoc", admin, 0, "POL-exec"},
		{"check --as ACC-0 -- true ad-hoc $ARGS", admin, 0, "POL-exec"},
		{"check --as ACC-0 -- sh -c $LINE", admin, 0, "POL-exec"},
		{"check --as ACC-0 use resource-0 --param amount=5", admin, 0, "permitted by"},
		{"check --as ACC-GUEST -- true ad-hoc", admin, 0, "POL-exec"},
		{"overview", admin, 0, "ticket"},
		{"search release-1", admin, 0, "release-1"},
		{"search nowhere-to-be-found", admin, 0, "othing"},
		{"account history ACC-0", admin, 0, "role-0"},
		{"policy history POL-0", admin, 0, "role-0"},
		{"policy starter", admin, 0, "permit"},
		{"hook managed claude", admin, 0, "PreToolUse"},
		{"account list", admin, 0, "ACC-0"},
		{"account show ACC-0", admin, 0, "role-0"},
		{"key list", admin, 0, "SHA256:"},
		{"policy list", admin, 0, "POL-0"},
		{"policy show POL-0", admin, 0, "role-0"},
		{"policy schema", admin, 0, "entity"},
		{"policy test tests.yaml", admin, 0, "2 passed"},
		{"policy replay extra.cedar", admin, 0, "replayed"},
		{"config list", admin, 0, "quorum"},
		{"dump", admin, 0, "ACC-99"},
		{"apply $GOVERNANCE --dry-run", admin, 0, "ACC-new-"},
		{"tray list", admin, 0, signedEntry},
		{"tray show ok", admin, 0, "true"},
		{"tray explain ok", admin, 0, "true"},
		{"tray verify ok", admin, 0, "ACC-admin"},
		{"tray verify", admin, 0, "entry-2"},
		{"tray run ok --dry-run", agent, 0, "trusted"},
		{"ticket list", admin, 0, "release-"},
		{"ticket list --status rejected", admin, 0, "release-"},
		{"ticket list --status expired", admin, 0, "no tickets"},
		{"ticket list --account ACC-99", admin, 0, "no tickets"},
		{"ticket review", admin, 0, "nothing waits"},
		{"intent list", admin, 0, "COMPLETED"},
		{"audit log", admin, 0, "release-"},
		{"audit log --account ACC-admin", admin, 0, "ACC-admin"},
		{"audit log --account ACC-admin --kind request", admin, 0, "no records"},
		{"audit log --kind genesis", admin, 0, "genesis"},
		{"audit log --until 2001-01-01", admin, 0, "no records"},
		{"audit log --policy POL-gated", admin, 0, "release-"},
		{"audit show 0", admin, 0, "ACC-admin"},
		{"audit show 1", admin, 0, "ACC-"},
		{"audit checkpoint", admin, 0, "kgov"},
		{"audit export $FILE", admin, 0, "wrote"},
		{"audit verify", admin, 0, "verified"},
		{"audit report", admin, 0, "release-"},
		{"audit access", admin, 0, "ACC-99"},
		{"graph ACC-0", admin, 0, "role-0"},
		{"graph admin --depth 2", admin, 0, "ACC-admin"},
		{"vqx capabilities", agent, 0, "bootstrap"},
		{"vqx encode REQUEST PEER EXECUTE -f json", agent, 0, `"hex"`},
		{"vqx decode $FRAME", agent, 0, "EXECUTE"},
		{"request use resource-0 --prepare --as ACC-0", agent, 0, "signed_by"},
		{"sign $STATEMENT --yes", agent, 0, "SSH SIGNATURE"},
		{"key generate $FILE --no-passphrase", admin, 0, "SHA256:"},
		{"db backup $FILE", admin, 0, "backed up"},

		{"request use resource-0", agent, 0, "permitted by"},
		{"request deploy $NEW", agent, exitNeedsApproval, "POL-gated"},
		{"submit $ENVELOPE", agent, 0, "permitted by"},
		{"tray run ok", agent, 0, ""},
		{"exec -- true ad-hoc", agent, 0, ""},
		{"exec -- true ad-hoc $ARGS", agent, 0, ""},
		{"finish $STARTED", agent, 0, "record"},
		{"exec -- sh deploy.sh $NEW $ARGS", agent, exitNeedsApproval, "ticket"},
		{"exec --run snapshot -- sh deploy.sh $NEW", agent, exitNeedsApproval, "ticket"},
		{"ticket show $SCRIPT", admin, 0, "then make"},
		{"ticket files $SCRIPT", admin, 0, "deploy.sh"},
		{"ticket run $SNAPSHOT", agent, 0, ""},
		{"ticket approve $PENDING --lasting 1h --yes", admin, 0, "approved"},
		{"request deploy $LASTING", agent, 0, "allow"},
		{"ticket show $PENDING", admin, 0, "pending"},
		{"ticket approve $PENDING --yes", admin, 0, "approved"},
		{"ticket reject $PENDING --yes", admin, 0, "rejected"},
		{"ticket retract $APPROVED --yes", admin, 0, "still waits"},
		{"ticket withdraw $PENDING", agent, 0, "withdrew"},
		{"ticket wait $APPROVED", agent, 0, "approved"},
		{"audit log --ticket $PENDING", admin, 0, gatedAction},
		{"ingest $FRAME", agent, 0, "EXECUTE"},
		{"ingest $FRAME --entry ok", agent, 0, "EXECUTE"},
		{"intent show $INTENT", admin, 0, "COMPLETED"},
		{"vqx negotiate $OFFER --session chat", agent, 0, "session chat"},
		{"status -C $LINKED", admin, 0, project},
		{"check -C $LINKED --as ACC-0 use resource-0", admin, 0, "permitted by"},
		{"request -C $LINKED use resource-0", agent, 0, "permitted by"},
		{"ticket list -C $LINKED", admin, 0, "new-"},
		{"account list -C $LINKED", admin, 0, "ACC-99"},
		{"account login -C $LINKED", admin, 0, "http"},
		{"account invite -C $LINKED ACC-admin --url http://localhost", admin, 0, "http"},
		{sandboxLine, agent, 0, ""},
		{"hook install claude", admin, 0, "the hook works"},
		{"hook run claude < $READ", admin, 0, silence},
		{"hook run claude < $CALL", admin, 0, silence},
		{"hook run claude < $END", admin, 0, silence},
		{"hook run claude < $CALL_WITH_ARGS", admin, 0, silence},
		{"hook run claude < $CALL_OF_LINE", admin, 0, silence},
		{"hook status $CLIENT", admin, 0, "works"},
		{"hook uninstall $CLIENT", admin, 0, "hook"},
		{"account add ACC-$NEW --kind agent", admin, 0, applied},
		{"account suspend $ACCOUNT", admin, 0, applied},
		{"account resume $SUSPENDED", admin, 0, applied},
		{"account grant ACC-1 $NEW", admin, 0, applied},
		{"account ungrant $MEMBER role-0", admin, 0, applied},
		{"agent add ACC-$NEW --out $FILE", admin, 0, "mcpServers"},
		{"key add ACC-1 $PUBFILE", admin, 0, applied},
		{"key history $KEY", admin, 0, "ACC-admin"},
		{"key revoke $KEY --yes", admin, 0, applied},
		{"policy put POL-$NEW extra.cedar --yes", admin, 0, applied},
		{"policy remove $POLICY", admin, 0, applied},
		{"policy always $UNPERMITTED --yes", admin, 0, applied},
		{"config add volatile $NEW", admin, 0, applied},
		{"config set max_open_tickets $NUMBER", admin, 0, applied},
		{"apply $GOVERNANCE --yes", admin, 0, applied},
		{"tray add $NEW -- true", admin, 0, "tray sign"},
		{"tray sign $ENTRY --yes", admin, 0, "ACC-admin"},
		{"tray adopt $ENTRY --yes", admin, 0, applied},
		{"tray revoke $ENTRY --yes", admin, 0, applied},
		{"tray remove $ENTRY --yes", admin, 0, "removed"},
		{"zqk import -C $ZQKROOT --yes", admin, 0, applied},
		{"link $ROOT -C $FOLDER", admin, 0, project},
		{"init -C $FOLDER --account ACC-admin --yes", admin, 0, "ACC-admin"},
		{"demo", admin, 0, "verified"},
		{"db purge", admin, 0, "stored file"},
		{"db compact", admin, 0, "compacted"},
		{"db restore $BACKUP --yes", admin, 0, "Old file"},
	}
}

func commandProbes() (probes []probe) {
	for _, u := range usages() {
		probes = append(probes, probe{"kgov " + u.line, 7, u.run})
	}
	return probes
}

func (u usage) run(f *fixture) (time.Duration, error) {
	args := strings.Fields(strings.ReplaceAll(u.line, "$ARGS", f.manyWords()))
	err := f.withKernel(func(k *kernel.Kernel) (failures error) {
		for i := range args {
			args[i] = os.Expand(args[i], func(placeholder string) string {
				value, err := f.supply(k, placeholder)
				failures = errors.Join(failures, err)
				return value
			})
		}
		return failures
	})
	if err != nil {
		return 0, err
	}
	c := f.command(u.as, strings.TrimPrefix(u.want, silence), args...)
	c.exit = u.exit
	if i := slices.Index(args, "<"); i >= 0 {
		c.args, c.stdin = args[:i], args[i+1]
	}
	took, printed, err := f.run(c)
	if err == nil && u.want == silence && printed != "" {
		err = fmt.Errorf("it should be silent, but printed %.400q", printed)
	}
	return took, err
}

// unsurveyed asks kgov for its commands under a path, and returns those that no
// usage runs, so that a new command cannot go unnoticed.
func (b *bench) unsurveyed(path []string) (missing []string, err error) {
	_, printed, err := b.run(command{program: b.kgov, args: slices.Concat([]string{"__complete", "help"}, path, []string{""})})
	if err != nil {
		return nil, err
	}
	leaf := true
	for line := range strings.Lines(printed) {
		if child, _, described := strings.Cut(line, "\t"); described && child != "completion" {
			below, err := b.unsurveyed(append(slices.Clip(path), child))
			if err != nil {
				return nil, err
			}
			missing, leaf = append(missing, below...), false
		}
	}
	name := strings.Join(path, " ")
	if leaf && !slices.ContainsFunc(usages(), func(u usage) bool { return strings.HasPrefix(u.line+" ", name+" ") }) {
		missing = append(missing, "`"+name+"`")
	}
	return missing, nil
}
