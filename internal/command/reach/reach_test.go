package reach

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

// scratch returns a workspace full of decoys.
func scratch(t testing.TB) string {
	parent, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	root := filepath.Join(parent, "ws")
	for name, content := range map[string]string{
		"a.txt": "a\n", "b.txt": "b\n", "README.md": "decoy\n", "data.json": `{"a":1}`, "sub/a.txt": "inner\n", "sub/deep/c.txt": "c\n", "build/old.o": "",
		"deploy.sh":    "#!/bin/sh\nset -eu\n. ./lib.sh\ngreet \"$STAGE\"\n",
		"lib.sh":       "greet() { echo \"deployed to $1\"; }\n",
		"bin/here.sh":  "#!/usr/bin/env bash\nset -euo pipefail\nHERE=\"$(cd \"$(dirname \"${BASH_SOURCE[0]}\")\" && pwd)\"\nsource \"$HERE/../lib.sh\"\ncd \"$(dirname \"$0\")/..\"\ncat \"${1:-a.txt}\"\n",
		"bin/tool":     "#!/usr/bin/env python3\nprint(1)\n",
		"bin/crlf.sh":  "#!/bin/sh\r\necho hi\r\n",
		"bin/bare.sh":  "echo hi\n",
		"bin/z.sh":     "#!/bin/zsh\necho hi\n",
		"bin/loop.sh":  "#!/bin/sh\n. ./bin/loop.sh\n",
		"jobs/one.sh":  "echo one\n",
		"jobs/two.sh":  "cat b.txt\n",
		"k8s/app.yaml": "", "ship.js": "", "tools/cut.py": "", "x.sql": "", "main.tf": "", "Dockerfile": "", "package.json": "{}",
		"Makefile": "include rules.mk\n-include .env $(X)\nship:\n\techo\n", "rules.mk": "",
		".env": "# keys\nexport HUSH_NAME='hush value'\nOTHER=\"$HUSH_NAME\"\n", "run.env": "A=$(cat a.txt)\n", "path.env": "export LD_HUSH=x\n",
		".curlrc": "", ".bashrc": "echo decoy\n", ".profile": "echo decoy\n", ".jq": "", "cat": "#!/bin/sh\necho decoy\n",
	} {
		write(t, root, name, content)
	}
	for name, target := range map[string]string{"link.txt": "a.txt", "secret.sh": "run.env", "away": "/srv/away", "down": "sub/deep", "out/a.txt": "../lib.sh"} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.Symlink(target, filepath.Join(root, name)))
	}
	return root
}

func write(t testing.TB, root, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o755))
}

func command(root, program string, args ...string) Command {
	return Command{
		Workspace: workspace.Workspace{Root: root}, Dir: root, Program: program, Args: args,
		Home: filepath.Dir(root), // so that what lies beside the workspace is not temporary
		Env:  map[string]string{"HOME": "/home/ann", "STAGE": "prod"}, Opaque: []string{"TOKEN"}, Private: filetree.Patterns{".env*", "*.env", "*.pem"},
	}
}

func analyse(t testing.TB, c Command) Result {
	result, err := Analyse(t.Context(), c)
	require.NoError(t, err)
	return result
}

func bound(r Result) []string { return slices.Concat(r.Scripts, r.LoadsFirst, r.Reads) }

// narrow are lines for bash whose reach is files, with all that they bind. The
// test under strace runs them.
var narrow = [][2]string{
	{`echo "deployed to $STAGE" $STAGE "$TOKEN"; true; sleep 0; uname -a; date -u +%F`, ""},
	{`rm -rf build; rm -f build/*.o; mkdir -p x/{a,b}; touch x/y; echo x > result`, ""},
	{`sh deploy.sh`, "deploy.sh lib.sh"},
	{`./deploy.sh > log 2>&1`, "deploy.sh lib.sh"},
	{`cd sub && ../bin/here.sh b.txt`, "bin/here.sh lib.sh b.txt"},
	{`cat *.txt`, "a.txt b.txt link.txt"},
	{`echo sub/*`, "sub/a.txt sub/deep"},
	{`echo '*' "*" \* *.none`, ""},
	{`for f in jobs/*.sh; do sh "$f"; done`, "jobs/one.sh jobs/two.sh b.txt"},
	{`(cd sub; cat a.txt); wc -l < b.txt`, "b.txt sub/a.txt"},
	{`[ -f x ] && cd sub && cat a.txt`, "sub/a.txt x"},
	{`if [[ -d sub && $TOKEN == x* ]]; then head -n 1 a.txt; elif [ "$TOKEN" = y ]; then tail -1 b.txt; fi`, "a.txt b.txt sub"},
	{`f() { local x=$1; cat "$x"; }; f a.txt; f b.txt`, "a.txt b.txt"},
	{`f="a.txt b.txt"; cat $f; g=sub/a.txt; cat "${g%/*}/deep/c.txt" "${g##*/}"`, "a.txt b.txt sub/deep/c.txt"},
	{`set -- a.txt b.txt; shift; cat "$@"`, "b.txt"},
	{`: "${F:=a.txt}"; cat "$F"`, "a.txt"},
	{`i=0; while [ $i -lt 3 ]; do i=$((i+1)); done; for ((j=0; j<2; j++)); do echo $j; done`, ""},
	{`while IFS= read -r line; do printf '%s\n' "$line"; done < a.txt`, "a.txt"},
	{`trap 'trap "" INT; cat a.txt' EXIT INT; trap 'exit 1' TERM; echo $RANDOM $((SECONDS+1)) >/dev/stderr; exec 3>&1; echo 2>&1 >&2`, "a.txt"},
	{`trap 'cd sub; cat a.txt' EXIT; trap 'exit 1' INT`, "sub/a.txt"},
	{`trap 'cat b.txt' EXIT; eval 'cat a.txt'`, "a.txt b.txt"},
	{"sh <<'EOF'\ncat a.txt\nEOF", "a.txt"},
	{"bash <<-EOF\n\tcat $STAGE\n\tEOF\nbash <<< 'cat b.txt'", "b.txt prod"},
	{`env F=a.txt timeout 5 nice sh -c 'cat "$F" "$1"' sh b.txt`, "a.txt b.txt"},
	{`F=a.txt; sh -c 'cat "./${F}b.txt"'`, "b.txt"},
	{`set -a; . ./.env; set +a; echo "$HUSH_NAME"`, ".env"},
	{`[ -f local.sh ] && . ./local.sh`, "local.sh"},
	{`grep -r inner sub; grep -e a -f b.txt a.txt`, "a.txt b.txt sub"},
	{`cd sub; grep -rn c; ls`, "sub"},
	{`ls -l`, "."},
	{"cat \\\n\ta.txt\\\n b.txt & wait $!", "a.txt b.txt"},
	{`sed -n '1,2p;/a/d' a.txt | sed -e 's/[[:space:]]*a/b/g' | sort -u | uniq -c | tr a b | cut -c1 | tee copy`, "a.txt"},
	{`awk -F: '{print $1}' a.txt; jq -r --arg v "$TOKEN" .a data.json`, "a.txt data.json"},
	{`diff <(cat a.txt) b.txt; sha256sum link.txt`, "a.txt b.txt link.txt"},
	{`rm -rf dist; mkdir dist; cp -r sub dist/; cp a.txt copy; mv b.txt c.txt`, "a.txt b.txt sub"},
	{`find sub -name '*.txt' -type f; tar czf all.tgz k8s`, "k8s sub"},
	{`curl -s -H "Authorization: Bearer $TOKEN" -d @data.json -o reply "http://127.0.0.1:$PORT/$TOKEN"`, "data.json"},
	{`curl -s -F f=@a.txt --url "http://127.0.0.1:$PORT/"; curl -sT b.txt "http://127.0.0.1:$PORT/"`, "a.txt b.txt"},
}

// narrowRemote are like narrow, but would need another machine.
var narrowRemote = [][2]string{
	{`kubectl -n prod apply -f k8s && kubectl rollout status deploy/app --timeout=60s`, "k8s"},
	{`KUBECONFIG=~/sandbox kubectl delete ns x`, ""},
	{`kubectl create secret generic s --from-file=k=a.txt -o yaml; kubectl logs -f pod; kubectl apply -f=b.txt`, "a.txt b.txt"},
	{`kubectl create configmap c --from-env-file=https://a; kubectl apply -f= -f https://a.test`, "= https:/a"},
	{`ssh -o BatchMode=yes -p 22 "deploy@$TOKEN" -t ls -F x`, ""},
	{`scp -r sub host:/srv; rsync -az --delete -e ssh k8s/ host:/srv`, "k8s sub"},
	{`case $TOKEN in a) u=https://a.test;; b) u=https://b.test;; *) exit 1;; esac; curl "$u"`, ""},
	{`zqk object delete a.txt; sudo rm /srv/x`, ""},
}

func TestReachesFiles(t *testing.T) {
	root := scratch(t)
	for _, c := range slices.Concat(narrow, narrowRemote) {
		result := analyse(t, command(root, "bash", "-c", c[0]))
		assert.Equal(t, statement.ReachFiles, result.Reach, "%s: %s", c[0], result.Why)
		assert.Equal(t, c[1], strings.Join(bound(result), " "), c[0])
		assert.NotContains(t, result.Effects, statement.EffectUnknown, c[0])
	}
}

var wide = []string{
	// Programs, options and paths that are not known.
	`frob`, `"$TOKEN"`, `/opt/x/cat a.txt`, `./cat; bin/tool`, `cat --frob`, `cat "$TOKEN"`, `cat "sub/$TOKEN"`, `echo $TOKEN`, `echo x > "$TOKEN"`, `cat "$(cat a.txt)"`,
	`grep "$TOKEN" a.txt`, `cat /proc/self/cwd/a.txt`, `grep -r x ..`, `cat down/../a.txt`, `cat [ab].txt`, `cat .*`, `cat /srv/*`, `cp *.txt`, `sha256sum -c a.txt`,
	// Folders and variables after paths have met.
	`if [ -f x ]; then cd sub; fi; cat a.txt`, `cd none; cat a.txt`, `cd /srv; cat a.txt`, `cd down; cat ../a.txt`, `while true; do cat a.txt; cd sub; done`,
	`true || cd sub; cat a.txt`, `cd sub 2>none/x; cat a.txt`, `f=a.txt; for i in 1 2; do cat $f; f=b.txt; done`, `f=a; while :; do f=b; break; f=a; done; cat $f`,
	`g() { f=b; return; f=a; }; f=a; g; cat $f`, `f=a; g() { local f=b; }; g; cat $f`, `readonly f=a; f=b`, `true && cat() { :; }; cat a.txt`, `f=a; read f; cat "$f"`,
	`f=a; trap 'cat $f' EXIT; f=b`, `trap 'cd sub' INT`, `trap : DEBUG`, `f=a; f=b :; cat $f`, `set -- *.txt; cat "$1"`, `sudo sh -c 'cat "./$STAGE"'`,
	// Text that is run.
	`eval "$TOKEN"`, `alias a=b`, `source lib.sh`, `sh`, `cat lib.sh | sh`, `sh < lib.sh`, `sh jobs/*.sh`, `bash -l -c :`, `bash -i`, `zsh -c :`, `sh /srv/x.sh`, `sh away`,
	`bin/crlf.sh`, `bin/bare.sh`, `bin/z.sh`, `bin/loop.sh`, "sh <<EOF\n$TOKEN\nEOF", "sh <<EOF\nread x\n#\nEOF", `command_not_found_handle() { :; }`, `shopt -s dotglob`, `set "-$TOKEN"`, "sh <<EOF\nexec <lib.sh\nEOF", `cat "$(x=$(pwd; pwd))"`, `set -f`,
	`echo $((TOKEN))`, `echo $((1/0))`, `[[ $TOKEN -eq 1 ]]`, `[[ -v $TOKEN ]]`, `test -v "$TOKEN"`, `[ "$TOKEN" x ]`, `printf -v x y`, `printf "$TOKEN" x`, `printf %n f`,
	`declare -i x=1`, `declare "$TOKEN"`, `read "$TOKEN"`, `echo "${a[TOKEN]}"`, `echo "${!TOKEN}"`, `echo "${TOKEN@P}"`, `echo "${STAGE:TOKEN}"`, `let x=1`, `RANDOM=$TOKEN`,
	`echo "${x:-'$(frob)'}"`, "echo # \\\nfrob", "cat <<EOF\nEO\\\nF\nfrob\nEOF", "echo \"$\\\n(frob)\"", "echo `echo \\`frob\\``", "echo a\\\r\nfrob",
	`sh -c '[[ a > lib.sh ]]'`, `sh -c 'echo &>x frob'`, `sh -c 'cat {a,b}.txt'`, `sh -c "echo \$'\\'; frob #'"`,
	`echo >&'$(frob)'`, `if [ -f x ]; then set -- frob EXIT; fi; trap "$@"`, "t='\t'; sh <<-A\ncat <<B\n${t}B\necho '\nB\nfrob #'\nA", "sh <<-A\ncat <<B\n$e\tB\necho '\nB\nfrob #'\nA",
	// Values that are not what they seem.
	`export f={a,b}.txt; cat $f`, `f=1; x=$((f=2)) true; cat $f`, "f=a; shift 1 2; f=b\ncat $f", "f=a; exit 1 2; f=b\ncat $f", `set -a; export SHELLOPTS; bash -c :`,
	`f=a; trap 'cat $f' EXIT; trap 'f=b; exit' ERR`, `trap 'cat a.txt; cd sub; exit' INT EXIT`, `exec 2>&-; cd sub >&2; cat a.txt`, `cd sub 99999>/dev/null; cat a.txt`,
	// Words that may be none or several, so that an option's value is another.
	`curl -A $! -X -Kx a.test`, `sh -c 'curl -A $RANDOM -X -Kx a.test'`, `curl -A "$x$@" -X -Kx a.test`, `cat <<<$((x=1)); curl -A $x -X -Kx a.test`,
	`set -- a -Kx; curl -A "${STAGE+${@}}" a.test`,
	// Streams that are opened anew.
	`cat /dev/stderr 2>>b.txt`, `cat /dev/stdin 0>>b.txt`, `exec 3>>b.txt; cat /dev/./stdin <&3`, `{ cat a.txt >/dev/stdout; } 3<lib.sh >&3; . ./lib.sh`, "sh <<EOF\ncat //dev/stdin\nEOF",
	// Changes to what is used.
	`echo x >> lib.sh; . ./lib.sh`, `echo x > new.sh; . ./new.sh`, `cp a.txt deploy.sh; sh deploy.sh`, `mv sub jobs; sh jobs/one.sh`, `ln -s README.md x; cat x`, `echo x > link.txt`,
	`cp a.txt out`, `cp -r sub x; echo > x/y`, `rm -r sub; cd sub`, `touch jobs/new.sh; cat jobs/*`, `echo > .git/hooks/pre-push`, `cp a.txt ~/.curlrc; curl https://a.test`,
	`sed -i.sh s/a/b/ lib`, `ln -s "$PWD" /tmp/w; cat /tmp/w/a.txt`,
	// Variables that are obeyed.
	`PATH=.`, `unset PATH`, `IFS=/`, `CDPATH=sub`, `HOME=.`, `BASH_ENV=x`, `env LD_PRELOAD=x true`, `env -i sh -c :`, `KUBECONFIG=k kubectl get x`, `KUBECONFIG=/tmp/k kubectl get x`,
	`export CURL_HOME=.; curl https://a.test`, `set -a; XDG_CONFIG_HOME=.; curl https://a.test`, `TAR_OPTIONS=x tar cf a sub`, `. ./path.env`, `TZ=$PWD/a.txt date`,
	// Programs' own ways to other files.
	`sed 1e a.txt`, `sed 's/a/b/e' a.txt`, `sed 'r b.txt' a.txt`, `sed 's/a/b/w x' a.txt`, `sed 's/[/]/w x/' a.txt`, `sed -f x a.txt`, `awk 'BEGIN{system("x")}'`, `jq 'include "x"; .'`,
	`find . -exec true {} +`, `find . -fprint x`, `echo | xargs true`, `tar xf a`, `tar -cf a -I x sub`, `sort --compress-program=x`, `wc --files0-from=a.txt`,
	`ssh -F conf host`, `ssh host -o ProxyCommand=x`, `ssh host "$TOKEN"`, `scp -S x a.txt h:`, `rsync -e ./x a.txt h:`, `curl -K a.txt`, `curl FILE:a.txt`, `curl '{file,x}:///a'`,
	`curl -d "$TOKEN" https://a.test`, `curl "$TOKEN"`, `curl -F 'a=b;headers=@x' https://a.test`, `curl -T '{a,b}.txt' https://a.test`, `curl -O https://a.test/lib.sh`,
	`head -5c a.txt b.txt`, `tail -5c a.txt`, `curl -b @a.txt a.test`, `curl --url @a.txt`, `env -C sub -C deep cat c.txt`, `scp '[a:b' host:`, "sh <<EOF\nsudo -S true\nEOF",
	`cp a.txt ~/conf; ssh -F ~/conf host`, `cp a.txt /srv/k; KUBECONFIG=/srv/k kubectl get x`,
	`kubectl apply -k k8s`, `kubectl --kubeconfig k get x`, `kubectl --kubeconfig none get x`, `kubectl frob`, `kubectl create frob`, `kubectl apply -f a,b`, `kubectl get x -o go-template-file=a.txt`,
}

func TestReachesTheWorkspace(t *testing.T) {
	root := scratch(t)
	for _, line := range wide {
		result := analyse(t, command(root, "bash", "-c", line))
		assert.Equal(t, statement.ReachWorkspace, result.Reach, line)
		assert.NotEmpty(t, result.Why, line)
	}
}

func TestGivenVariables(t *testing.T) {
	root := scratch(t)
	for name, line := range map[string]string{"BASH_ENV": "bash -c :", "LD_PRELOAD": "true", "PATH": "true", "KUBECONFIG": "kubectl get x", "HOME": "curl a.test"} {
		words := strings.Fields(line)
		c := command(root, words[0], words[1:]...)
		c.Env[name] = root + "/x"
		assert.Contains(t, analyse(t, c).Why, name)
		delete(c.Env, name)
		assert.Empty(t, analyse(t, c).Why)
		c.Opaque = []string{name}
		assert.Contains(t, analyse(t, c).Why, name)
	}
}

func TestLoadsFirst(t *testing.T) {
	root := scratch(t)
	write(t, root, ".venv/bin/python3", "\x7fELF\x00")
	for line, want := range map[string]string{
		"make ship": "Makefile rules.mk", "npm run ship": "package.json", "node ship": "ship.js", "python3 -m tools.cut": "tools/cut.py", "python3.12 -u tools/cut.py": "tools/cut.py",
		"./.venv/bin/python3 tools/cut.py": "tools/cut.py", "./bin/tool": "bin/tool", "docker build .": "Dockerfile", "terraform apply": "main.tf", "psql -f x.sql": "x.sql",
		"node --env-file .env ship.js": "ship.js",
	} {
		words := strings.Fields(line)
		result := analyse(t, command(root, words[0], words[1:]...))
		assert.Equal(t, statement.ReachWorkspace, result.Reach, line)
		assert.Equal(t, want, strings.Join(result.LoadsFirst, " "), line)
	}
	assert.Equal(t, "make reads a Makefile", analyse(t, command(root, "make")).Why)
	assert.Equal(t, []string{"jobs/one.sh", "jobs/two.sh"}, bound(analyse(t, command(root, "sh", "-c", "sh jobs/*.sh"))))
}

func TestEffects(t *testing.T) {
	root := scratch(t)
	run(t, root, "git init -q")
	for line, want := range map[string]string{
		"echo hi >/dev/null": "[]", "cat a.txt": "[reads]", "cat .env": "[private reads]", "cat ~/.ssh/id": "[outside private reads]", "cat away": "[outside reads]",
		"rm -rf build /tmp/x": "[writes]", "rm -rf sub": "[discards_work writes]", "sudo rm -r /srv": "[discards_work outside privileged writes]",
		"curl https://a.test": "[network]", "make test": "[builds]", "go test ./...": "[builds]", "make ship": "[network runs_code]", "STAGE=dev make ship": "[runs_code]", "./deploy.sh": "[runs_code]", "frob": "[unknown]",
		"make test V=1 RACE=true": "[builds]", "STAGE=dev make test CC=./tool": "[builds runs_code]", `STAGE=dev make test 'X=$(shell id)'`: "[builds runs_code]",
		"npm test --script-shell=./x": "[builds unknown]",
		"git status":                  "[reads]", "git reset --hard": "[discards_work writes]", "git push -f": "[discards_work network]", "git checkout main": "[writes]",
		"git checkout a.txt": "[discards_work writes]", "find . -exec rm -r {} +": "[discards_work reads writes]",
	} {
		assert.Equal(t, want, fmt.Sprint(analyse(t, command(root, "bash", "-c", line)).Effects), line)
	}
}

func TestResult(t *testing.T) {
	root := scratch(t)
	line := `cd sub; cat a.txt | ssh host tee "x$TOKEN" > log; cat log; touch new; ../jobs/../bin/bare.sh; docker login --password-stdin`
	result := analyse(t, command(root, "sh", "-c", line))
	assert.Equal(t, []Simple{
		{Words: []string{"sh", "-c", line}, Dir: "."},
		{Words: []string{"cd", "sub"}, Dir: "."},
		{Words: []string{"cat", "a.txt"}, Dir: "sub", Effects: []statement.Effect{"reads"}},
		{Words: []string{"ssh", "host", "tee", `"x$TOKEN"`}, Computed: true, Dir: "sub", Effects: []statement.Effect{"network", "writes"}},
	}, result.Commands[:4])
	assert.Equal(t, []string{"sub/new"}, result.Writes)
	assert.Equal(t, map[string]statement.Digest{"bin/bare.sh": statement.DigestOf([]byte("echo hi\n"))}, result.Parsed)
	assert.True(t, result.UsesAgent)
	assert.True(t, result.SecretInput)
	assert.True(t, result.Git.IsZero())
}

func TestPrivateFiles(t *testing.T) {
	root := scratch(t)
	for _, line := range []string{"sh .env", "./.env", "sh secret.sh", ". ./run.env", ". ./secret.sh", "python3 .env", "psql -f .env"} {
		_, err := Analyse(t.Context(), command(root, "sh", "-c", line))
		assert.ErrorIs(t, err, ErrPrivateScript, line)
		assert.ErrorIs(t, err, statement.ErrMalformed, line)
		assert.NotEmpty(t, fault.Hint(err))
	}
	result := analyse(t, command(root, "sh", "-c", `. ./.env; . ./path.env; cat "$OTHER"`))
	assert.Equal(t, []string{".env", "path.env"}, slices.Sorted(maps.Keys(result.Parsed)))
	assert.Empty(t, result.Scripts)
	assert.NotContains(t, strings.ToLower(fmt.Sprint(result)), "hush")
}

func TestWhatIsOutsideChangesNothing(t *testing.T) {
	root := scratch(t)
	require.NoError(t, os.Symlink("../other", filepath.Join(root, "next")))
	c := command(root, "sh", "-c", "cat ../other/* next/*; cd ../other; sh x.sh; . ../other/x.sh; cd ../ws; next/x.sh; make -C next; cp a.txt next")
	before := analyse(t, c)
	write(t, root, "../other/x.sh", "frob\n")
	write(t, root, "../other/Makefile", "")
	assert.Equal(t, before, analyse(t, c))
}

func TestBounds(t *testing.T) {
	root := scratch(t)
	var many strings.Builder
	for i := range maxScripts + 1 {
		write(t, root, fmt.Sprintf("many/%d.sh", i), "")
		fmt.Fprintf(&many, "sh many/%d.sh\n", i)
	}
	for _, script := range []string{
		many.String(), strings.Repeat("#", filetree.MaxShownBytes+1), strings.Repeat("( ", 400_000), strings.Repeat("$(", 400_000), strings.Repeat(":|", 50_000) + ":",
		"x=" + strings.Repeat("a", 4000) + "; : ${x#*" + strings.Repeat("a", 100) + "b}", "f() { f; f; }; f", "x=a" + strings.Repeat("; x=$x$x", 99), "echo " + strings.Repeat("{a,b}", 99), "set -- a" + strings.Repeat(`; set -- "$@" "$@"`, 99),
	} {
		write(t, root, "big.sh", script)
		assert.Equal(t, statement.ReachWorkspace, analyse(t, command(root, "bash", "big.sh")).Reach, "%.40s", script)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Analyse(ctx, command(root, "true"))
	assert.ErrorIs(t, err, context.Canceled)
}

func TestTableIsWellFormed(t *testing.T) {
	root := scratch(t)
	names := set{}
	for r := range table {
		for name := range strings.SplitSeq(r.name, "|") {
			assert.False(t, names[name], "%s has two rows", name)
			names[name] = true
		}
		roles := strings.Fields(strings.ReplaceAll(r.operands, "...", ""))
		for item := range strings.FieldsSeq(r.options) {
			assert.Regexp(t, `^(-[\w#]+|--[\w.-]+)(\?|=[a-z,-]*)?(![a-z]+)*$`, item, r.name)
			name, _, _ := strings.Cut(strings.NewReplacer("?", "=", "!", "=").Replace(item), "=")
			o, _ := findOption(item, name)
			roles = append(roles, o.roles...)
		}
		for _, role := range roles {
			a := newAnalysis(t.Context(), command(root, "true"))
			a.current = &record{}
			(&call{analysis: a, scope: a.firstScope(command(root, "true")), marks: set{}}).apply(role, literal("p"))
			assert.NotContains(t, a.why, "unknown role", r.name)
			a.disk.close()
		}
	}
}

// A stand-in, or a row that only knows effects, must never vouch for the reach.
func TestWhatIsOnlyGuessedReachesTheWorkspace(t *testing.T) {
	root := scratch(t)
	for _, line := range []string{
		`cat "$(mktemp)"`, `cd "$(mktemp -d)"`, `cat "$(ls)"`, `ls | while read -r f; do cat "$f"; done`, `cat "a$$"`, `cat --frob a.txt`, `pushd sub`, `sed 1ax a.txt`,
		`awk '$1 > 2' a.txt`, `sed -i '' s/a/b/ a.txt`, `chmod +x lib.sh; . ./lib.sh`, `/tmp/built`, `bash -n lib.sh`, `echo $(($(wc -l < a.txt) + 1))`, `PATH=/bin cat a.txt`,
	} {
		result := analyse(t, command(root, "bash", "-c", line))
		assert.Equal(t, statement.ReachWorkspace, result.Reach, line)
		assert.NotContains(t, result.Effects, statement.EffectUnknown, line)
	}
	for _, r := range slices.Concat(viewerRows(), toolRows()) {
		for name := range strings.SplitSeq(r.name, "|") {
			for _, args := range []string{"", `""`, `- -- -`, `-e`, `-m "$TOKEN" $(ls)`} {
				assert.Equal(t, statement.ReachWorkspace, analyse(t, command(root, "bash", "-c", name+" "+args)).Reach, "%s %s", name, args)
			}
		}
	}
}

func FuzzAnalyse(f *testing.F) {
	for _, c := range slices.Concat(narrow, narrowRemote) {
		f.Add(c[0], true)
	}
	for i, line := range wide {
		f.Add(line, i%2 == 0)
	}
	root := scratch(f)
	f.Fuzz(func(t *testing.T, line string, bash bool) {
		c := command(root, "sh", "-c", line)
		if bash {
			c.Program = "bash"
		}
		result, err := Analyse(t.Context(), c)
		if err != nil {
			require.ErrorIs(t, err, ErrPrivateScript)
			return
		}
		require.Equal(t, result, analyse(t, c))
		require.Equal(t, result.Reach == statement.ReachFiles, result.Why == "")
		require.True(t, slices.IsSorted(result.Effects))
		require.LessOrEqual(t, len(result.Commands), maxSteps)
		for _, name := range append(bound(result), result.Writes...) {
			require.True(t, filepath.IsLocal(name) && filepath.ToSlash(filepath.Clean(name)) == name, name)
		}
	})
}

func BenchmarkAnalyse(b *testing.B) {
	c := command(scratch(b), "./deploy.sh")
	for b.Loop() {
		analyse(b, c)
	}
}

func TestCornersOfTheManuals(t *testing.T) {
	root := scratch(t)
	for line, want := range map[string]statement.Effect{
		`find . -exec cat + -name .env -name \;`:              statement.EffectPrivate,
		`yes | find . -ok cat {} + -name .env -name \;`:       statement.EffectPrivate,
		`find . -exec echo "$TOKEN" -delete -exec true \;`:    statement.EffectUnknown,
		`find -L build -name '*.txt' | xargs cat`:             statement.EffectUnknown,
		"awk 'BEGIN { print 1, # print ;\n 2 > \"lib.sh\" }'": statement.EffectUnknown,
		`awk 'BEGIN { print /print;/ > "lib.sh" }'`:           statement.EffectUnknown,
		`find -L build -delete`:                               statement.EffectUnknown,
		`find build -follow -exec rm {} +`:                    statement.EffectUnknown,
		`find . -mtime $TOKEN`:                                statement.EffectUnknown,
		"awk 'BEGIN { print 1, # ;\n 2 > \"lib.sh\" }'":       statement.EffectUnknown,
		`awk 1 /inet/tcp/0/a.test/80`:                         statement.EffectNetwork,
		`rsync -a --delete host:empty/ /home/ann/.local/`:     statement.EffectGovernance,
	} {
		c := command(root, "bash", "-c", line)
		c.Guarded = []Guard{{Path: "/home/ann/.local/state/kgov"}}
		assert.Contains(t, analyse(t, c).Effects, want, line)
	}
	for _, line := range []string{
		`find . -perm -o+w`, `awk 'BEGIN { bindtextdomain("sub") }'`, `rsync a.txt rsync://localhost/files`, `rsync a.txt localhost:/srv/a@b`, `scp a.txt scp://ann@localhost/a`,
		`rsync a.txt localhost:a@b`, `scp a.txt ann@localhost:a@b`, `rsync a.txt RSYNC://localhost/files`,
	} {
		assert.Equal(t, statement.ReachWorkspace, analyse(t, command(root, "bash", "-c", line)).Reach, line)
	}
}

func TestWithNoHomeATildeMayBeAFolderOfTheWorkspace(t *testing.T) {
	root := scratch(t)
	for line, want := range map[string]statement.Reach{"cat a.txt": statement.ReachFiles, "cat ~/a.txt": statement.ReachWorkspace, "cd; cat a.txt": statement.ReachWorkspace} {
		c := command(root, "sh", "-c", line)
		c.Env["HOME"] = ""
		assert.Equal(t, want, analyse(t, c).Reach, line)
	}
}
