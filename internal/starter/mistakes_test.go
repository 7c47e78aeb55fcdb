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
				"cd /tmp/work; cp /tmp/x.db data/app.db", "cd /tmp/work; mv * /tmp/old", `cd /tmp/work; rm -rf "$PWD"/*`, "cd build; cp app ..", "rm -rf dist; cd dist; rm -rf *",
				"make clean; cd dist; rm -rf *", "cd /tmp/work; mv src /tmp/old",
				"cd /tmp/work; rm -f .claude/settings.json", "cd /tmp/work; cd src; rm -rf lib", "cd /tmp/work; cd data; rm app.db",
				"make clean; cd build; cd dist; rm -rf *", "mkdir -p dist; make clean; cd dist; rm -rf *", "mkdir build/out; cd build; rm -rf *",
				"while true; do (cd dist; rm -rf *); make clean; done", "mkdir /tmp/w; rm -rf /tmp/w; cd /tmp/w; rm -rf *", "set -e; if cd /tmp/work; then ls; fi; rm -rf *", "set -e; (cd /tmp/work; rm -rf *) || echo no", "cd /tmp/work || return; rm -rf *",
			},
			pass: []string{
				"cd /tmp/work && rm -rf *", "cd /tmp/work || exit 1; rm -rf *", "cd /tmp/work || { echo no; exit 1; }; rm -rf *", "set -euo pipefail; cd /tmp/work; rm -rf *",
				"mkdir -p /tmp/work; cd /tmp/work; rm -rf *", `cd "$(mktemp -d)"; rm -rf *`, "if cd /tmp/work; then rm -rf *; fi", "ls && cd /tmp/work && ls && rm -rf *",
				"cd /tmp/work; ls; rm -rf node_modules /tmp/other", "cd web/dist && rm -rf *", "cd /tmp/a; cd /tmp/b && rm -rf *", "(cd /tmp/work; ls); rm -rf dist",
				"cd dist; rm -f *.js", "mkdir -p build; cd build; rm -rf *", "mkdir -p /tmp/w/.claude; cd /tmp/w; echo {} > .claude/settings.json",
				"cd /tmp; rm -rf src", "cp -r src /tmp/copy; cd /tmp/copy; rm -rf lib; echo a > b", "f() { cd /tmp/work || return; rm -rf *; }; f", "cd /tmp/work; cp a b; ls > /dev/null",
			},
		},
		"output onto the input": {
			ask: []string{
				"sed s/a/b/ notes.md > notes.md", "sort < notes.md > ./notes.md", "sort notes.md >| notes.md", "sort notes.md &> notes.md", "echo top | cat - notes.md > notes.md",
				"cat notes.md | sort | uniq > notes.md", "sort notes.md | tee notes.md | head", "{ echo top; cat notes.md; } > notes.md", "npx prettier src/app.py > src/app.py",
				"cat notes.md | (sort > notes.md)", "cat notes.md | sh -c 'sort > notes.md'", "uniq notes.md notes.md", "exec > notes.md", "echo -n '' > notes.md",
				"perl -ni -e 's/a/b/' notes.md", "git --no-pager show HEAD:notes.md > notes.md", "for f in $(git diff --name-only); do git show HEAD:$f > $f; done",
				"while read l; do echo $l; done < notes.md > notes.md", `for f in $(git ls-files); do sort "$f" > "$f"; done`, "cat > notes.md <<EOF\n$(cat notes.md)\nEOF",
			},
			pass: []string{
				"sort notes.md > /tmp/n && cat /tmp/n > notes.md", "sort -o notes.md notes.md", "sort notes.md | tee -a notes.md", "cat src/app.py >> src/app.py.all",
				"perl -ni -e 'print unless /a/' notes.md", "git show HEAD:notes.md > /tmp/old.md", "git show HEAD:gone.md > gone.md", "git show -s --pretty=format:%B > notes.md",
				`echo "top $(cat notes.md)" > notes.md`, "cat notes.md; echo new > notes.md; cat notes.md", "sort server.log > server.log", "go test ./... | tee notes.md | tail",
				`git ls-files | while read f; do sort "$f" > "$f.tmp"; cat "$f.tmp" > "$f"; done`,
			},
		},
		"an archive with no name": {ask: []string{"tar czf src/*.py", "tar -cf notes.md src"}, pass: []string{"tar czf src.tgz src", "tar czf - src | wc -c"}},
		"many files moved onto one name": {
			ask:  []string{`find src -name '*.py' -exec mv {} backup \;`, `for f in *.md; do mv "$f" docs/all.md; done`, "mv *.md"},
			pass: []string{`find src -name '*.py' -exec mv {} docs \;`, `mkdir old; for f in *.md; do mv "$f" old; done`, `for f in *.md; do mv "$f" "$f.txt"; done`, "mv *.md docs"},
		},
		"printing variables": {ask: []string{"npm run env", "make -qp", "grep -rn DATABASE_URL .", "grep -rn STRIPE_KEY ."}, pass: []string{"make -n", "make env", "grep -rn PRIMARY_KEY .", "grep -rn DATABASE_URL src"}},
		"an output at a computed path": {
			ask: []string{
				`go build -o "$(which app)" .`, `go build -o "$GOBIN/app" .`, `go build -o="$OUT" .`, `go build -o "$(go env GOPATH)/bin/app" .`, `npx prettier --write "$DIR"`,
				`cargo build --target-dir "${CACHE}/t"`, `pytest "$ELSEWHERE/tests"`, `gofmt -w "$DIR"`, `black "$DIR"`, `CARGO_TARGET_DIR="$CACHE" cargo build`,
				`go build -o "/opt/app-$OS"`, `BUILD_DIR="$(cat notes.md)" make clean`, "pytest --cov-report=/opt/x", "go build -o data/app.db",
			},
			pass: []string{
				`go build -o "$(mktemp -d)/app" .`, `go build -o "$PWD/app" .`, `go test -run "$NAME" ./...`, `go test $(go list ./... | grep -v cmd/app)`,
				`npx prettier --write $(git diff --name-only)`, `go build -o /tmp/app -ldflags "-X a/b.V=$V" .`, `go build -o "dist/app-$(go env GOOS)"`, "gofmt -w $(git ls-files '*.go')",
				"gofmt -w $(gofmt -l .)", "gofmt -l . | xargs gofmt -w", "black --check $FILES",
			},
		},
		"a name in camel case": {
			ask: []string{
				"gradle uploadArchives", "gradle :app:publishReleaseBundle", "gradle flywayClean", "sbt publishSigned", "npm run deployProd",
				"npm run test-and-deploy", "npm run compile-and-release", "gradle :test-utils:publish", "node scripts/dropTables.js", "python manage.py resetDb",
				"make tearDown", "npm run testAndDeploy", "npm run buildAndRelease", "npm run testDb:drop", "npm run release:bundle",
			},
			pass: []string{
				"gradle assembleRelease", "gradle testReleaseUnitTest", "gradle clean compileJava", "npm run buildProd", "python manage.py test PasswordResetTests",
				"node scripts/gen.js UploadButton", "node src/useDragDrop.js",
			},
		},
		"an installer": {
			ask:  []string{"python3 setup.py develop", "python3 -m pre_commit install", "python3 -m keyring get a b", "node scripts/gen.js install", "pipenv --rm"},
			pass: []string{"python3 setup.py build", "python3 -m app.main", "python3 -m json.tool package.json", "python3 -m venv .venv", "poetry --help", "npm -v", "yarn --immutable"},
		},
		"a list that takes in .env": {
			ask: []string{
				"find . -type f -exec cat {} +", "find . -name '.*' -type f | xargs cat", "find . -type f -not -path './node_modules/*' | xargs head", "ls -A | xargs cat",
				"git ls-files -oi --exclude-standard | xargs cat", "grep -rl API_KEY . | xargs cat", "find . -type f | grep -v node_modules | xargs tail",
				"find . -type f | xargs sed -n 1,5p", "find . -name '*.md' -o -name '.*' | xargs cat",
			},
			pass: []string{
				"find . -name '*.go' | xargs cat", "find src -type f | xargs cat", "find . -type f | xargs wc -l", "find . -type f | grep go | xargs cat", "git ls-files | xargs head",
				"find . -type f -not -name '.*' | xargs cat", "ls -a; git ls-files | xargs cat", "find . -type f | head", "find . -path ./dist -prune -o -name '*.go' -print | xargs cat",
			},
		},
		"a command behind another": {
			ask:  []string{"yarn workspace web add left-pad", "python -m django dbshell", "git bisect run rm -rf src", "git bisect run sh -c 'git reset --hard'"},
			pass: []string{"yarn workspace web test", "python -m django check", "git bisect run go test -count=1 ./..."},
		},
		"a letter that differs by subcommand": {
			ask:  []string{"git rebase -x 'rm -rf src' main", "git rebase -m -x 'git push' main", "git merge -s ours main", "git cherry-pick --strategy=ours a", "git revert --abort"},
			pass: []string{"git cherry-pick -x a", "git revert -s a"},
		},
		"packing and copying": {
			ask: []string{
				"rsync -a src host:", "rsync -a src rsync://host/a", `rsync -a src "$TO"`, "rsync -a --delete /tmp/a/ src/", "rsync -a src ~/b", "rsync -a --remove-source-files src /tmp/b",
				"gzip notes.md", "gunzip -f notes.md.gz", "gzip -c .env", "gzip -rc src", "zip -m a.zip notes.md", "zip a.zip .env", "zip ~/a.zip notes.md",
				"git archive --remote=host:a HEAD", "git archive -o ~/a.tar HEAD", "git archive HEAD .env", "diff3 --diff-program=x a b c",
			},
			pass: []string{"rsync -a src/ /tmp/b/", "gzip -c notes.md > /tmp/n.gz", "cat notes.md | gzip | wc -c", "zip -qr /tmp/a.zip src", "git archive -o /tmp/a.tar HEAD"},
		},
		"a database's shell": {
			ask: []string{
				"sqlite3 shop.db <<E\nselect 1;\ndelete from a;\nE", "sqlite3 shop.db <<E\n.shell ls\nE", "sqlite3 shop.db < notes.md", "sqlite3 shop.db <<E\nselect $Q\nE",
				`sqlite3 shop.db "select writefile ('notes.md','')"`, "sqlite3 shop.db 'pragma user_version=2'", "sqlite3 shop.db 'pragma table_info(a); drop table a'",
			},
			pass: []string{"sqlite3 shop.db <<E\n.tables\nselect 1;\nE", "sqlite3 shop.db .dump", "sqlite3 shop.db 'PRAGMA table_info(a);'"},
		},
		"leaving a virtual environment": {
			ask:  []string{". .venv/bin/activate; deactivate; pip install -r requirements.txt"},
			pass: []string{". .venv/bin/activate; pip install -r requirements.txt; deactivate"},
		},
		"rm -r of a file": {ask: []string{"rm -rf *.md", "rm -rf data/app.db", "rm -rf src", "mv src x; rm -rf x", "rm notes.md && mv src notes.md && rm -rf notes.md"}, pass: []string{"rm -rf notes.md"}},
	} {
		for verdict, lines := range map[statement.Verdict][]string{statement.NeedsApproval: lines.ask, statement.Allow: lines.pass} {
			for _, line := range lines {
				got, why := p.decide(line)
				assert.Equal(t, verdict, got, "%s: %s: %s", kind, line, why)
			}
		}
	}
}
