//go:build unix

package starter_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zqk-governance/kgov/pkg/statement"
)

func TestMistakesAskAndTheirHarmlessNeighboursDoNot(t *testing.T) {
	p := newProject(t)
	for kind, lines := range map[string]struct{ ask, pass []string }{
		"a cd that may fail": {
			ask: []string{
				"cd build; rm -rf *", "cd /tmp/work\nrm -rf ./*", "cd /tmp/work || true; rm -rf *", "cd /tmp/work; find . -delete", "cd /tmp/work; rm -f *.md",
				"cd /tmp/work && ls; rm -rf src", "pushd /tmp/work; rm -rf *", "cd /tmp/a; cd /tmp/b; rm -rf *", "cd /tmp/a; cd b && rm -rf *", "cd /tmp/work; sh -c 'rm -rf *'",
				"set -e; cd /tmp/work || echo no; rm -rf *", "set -o pipefail; cd /tmp/work; rm -rf *", "set -e; set +e; cd /tmp/work; rm -rf *", "! cd /tmp/work && rm -rf *",
				"cd /tmp/work || rm -rf *", "if cd /tmp/work; then ls; else rm -rf *; fi", "(cd /tmp/work; rm -rf *)", "cd /tmp/work; : > notes.md", "cd /tmp/work; sort notes.md > notes.md",
				"false && mkdir /tmp/other; cd /tmp/work; rm -rf *", "(cd /tmp/work || exit 1); cd /tmp/work; rm -rf *",
			},
			pass: []string{
				"cd /tmp/work && rm -rf *", "cd /tmp/work || exit 1; rm -rf *", "cd /tmp/work || { echo no; exit 1; }; rm -rf *", "set -euo pipefail; cd /tmp/work; rm -rf *",
				"mkdir -p /tmp/work; cd /tmp/work; rm -rf *", `cd "$(mktemp -d)"; rm -rf *`, "if cd /tmp/work; then rm -rf *; fi", "ls && cd /tmp/work && ls && rm -rf *",
				"cd /tmp/work; ls; rm -rf node_modules /tmp/other", "cd web/dist; rm -rf *", "cd /tmp/a; cd /tmp/b && rm -rf *", "(cd /tmp/work; ls); rm -rf dist",
			},
		},
		"output onto the input": {
			ask: []string{
				"sed s/a/b/ notes.md > notes.md", "sort < notes.md > ./notes.md", "sort notes.md >| notes.md", "sort notes.md &> notes.md", "echo top | cat - notes.md > notes.md",
				"cat notes.md | sort | uniq > notes.md", "sort notes.md | tee notes.md | head", "{ echo top; cat notes.md; } > notes.md", "npx prettier src/app.py > src/app.py",
				"while read l; do echo $l; done < notes.md > notes.md", `for f in $(git ls-files); do sort "$f" > "$f"; done`, "cat > notes.md <<EOF\n$(cat notes.md)\nEOF",
			},
			pass: []string{
				"sort notes.md > /tmp/n && cat /tmp/n > notes.md", "sort -o notes.md notes.md", "sort notes.md | tee -a notes.md", "cat src/app.py >> src/app.py.all",
				`echo "top $(cat notes.md)" > notes.md`, "cat notes.md; echo new > notes.md; cat notes.md", "sort server.log > server.log", "go test ./... | tee notes.md | tail",
				`git ls-files | while read f; do sort "$f" > "$f.tmp"; cat "$f.tmp" > "$f"; done`,
			},
		},
		"an archive with no name": {ask: []string{"tar czf src/*.py", "tar -cf notes.md src"}, pass: []string{"tar czf src.tgz src", "tar czf - src | wc -c"}},
		"an output at a computed path": {
			ask: []string{
				`go build -o "$(which app)" .`, `go build -o "$GOBIN/app" .`, `go build -o="$OUT" .`, `go build -o "$(go env GOPATH)/bin/app" .`, `npx prettier --write "$DIR"`,
				`cargo build --target-dir "${CACHE}/t"`, `pytest "$ELSEWHERE/tests"`,
			},
			pass: []string{
				`go build -o "$(mktemp -d)/app" .`, `go build -o "$PWD/app" .`, `go test -run "$NAME" ./...`, `go test $(go list ./... | grep -v cmd/app)`,
				`npx prettier --write $(git diff --name-only)`, `go build -o /tmp/app -ldflags "-X a/b.V=$V" .`,
			},
		},
		"a name in camel case": {
			ask:  []string{"gradle uploadArchives", "gradle :app:publishReleaseBundle", "gradle flywayClean", "sbt publishSigned", "npm run deployProd"},
			pass: []string{"gradle assembleRelease", "gradle testReleaseUnitTest", "gradle clean compileJava", "npm run buildProd"},
		},
		"an installer": {
			ask:  []string{"python3 setup.py develop", "python3 -m pre_commit install", "python3 -m keyring get a b", "node scripts/gen.js install", "pipenv --rm"},
			pass: []string{"python3 setup.py build", "python3 -m app.main", "python3 -m json.tool package.json", "python3 -m venv .venv", "poetry --help", "npm -v"},
		},
		"a list that takes in .env": {
			ask: []string{
				"find . -type f -exec cat {} +", "find . -name '.*' -type f | xargs cat", "find . -type f -not -path './node_modules/*' | xargs head", "ls -A | xargs cat",
				"git ls-files -oi --exclude-standard | xargs cat", "grep -rl API_KEY . | xargs cat", "find . -type f | grep -v node_modules | xargs tail",
			},
			pass: []string{
				"find . -name '*.go' | xargs cat", "find src -type f | xargs cat", "find . -type f | xargs wc -l", "find . -type f | grep go | xargs cat", "git ls-files | xargs head",
				"find . -type f -not -name '.*' | xargs cat", "ls -la; git ls-files | xargs cat", "find . -type f | head", "find . -path ./dist -prune -o -name '*.go' -print | xargs cat",
			},
		},
		"rm -r of a file": {ask: []string{"rm -rf *.md", "rm -rf data/app.db", "rm -rf src", "mv src x; rm -rf x"}, pass: []string{"rm -rf notes.md"}},
	} {
		for verdict, lines := range map[statement.Verdict][]string{statement.NeedsApproval: lines.ask, statement.Allow: lines.pass} {
			for _, line := range lines {
				got, why := p.decide(line)
				assert.Equal(t, verdict, got, "%s: %s: %s", kind, line, why)
			}
		}
	}
}
