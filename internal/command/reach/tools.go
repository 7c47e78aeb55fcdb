package reach

import (
	"path"
	"slices"
	"strings"
)

// The rows in this file all reach the workspace, so they need only be right about effects.
const (
	readsCode = "reads the project's code"
	// buildTargets are the customary names of scripts and targets that build or test.
	buildTargets = "build test tests check lint fmt format vet all clean typecheck type-check bench compile coverage test:* build:* lint:* format:* check:*"
)

// viewerRows are for programs that only show things.
func viewerRows() []row {
	const shows = "has options that are not followed"
	return []row{
		{name: "rg", loads: "reads ignore files anywhere", operands: "text read...", obeys: "RIPGREP_*", traits: readsHere | tame, rule: search, risky: "--pre --hostname-bin",
			options: "-iSsFwxvnNcoqUHPL -l!names -u!hidden -gtTmABCMrjdE= -e=!first -f=read!first --files!first!names --hidden!hidden --no-ignore --glob= --iglob= --type= --type-not= --color= --json " +
				"--line-number --no-heading --count --files-with-matches!names --max-count= --fixed-strings --ignore-case --sort= --context= --replace= --regexp=!first --file=read!first --max-depth="},
		{name: "fd|fdfind", loads: shows, options: "-etEdS= -xX!unknown", operands: "text read...", traits: readsHere | tame, risky: "--exec --exec-batch", rule: fd},
		{name: "tree", loads: shows, options: "-LIP= -o=write -R!unknown --filelimit= --charset=", operands: "read...", traits: readsHere | tame},
		{name: "file", loads: shows, options: "-C!unknown -f=read", operands: "read...", traits: tame, risky: "--compile"},
		{name: "column|fold|fmt|expand|unexpand|join|strings|hexdump|cksum|shasum|b2sum|md5|zcat|nm|objdump|readelf|size|otool|bat|diff3", loads: shows, operands: "read...", traits: tame, risky: "--pager --diff-program"},
		{name: "cloc|tokei|scc", loads: shows, effects: reads, traits: anyArguments | anyOption},
		{name: "xxd", loads: shows, options: "-lscg=", operands: "read output", traits: tame},
		{name: "yq", loads: shows, options: "-i!edits --inplace!edits -opI= -s!unknown", operands: "jq read...", traits: tame, risky: "--split-exp", rule: yq},
		{name: "numfmt|cal|bc|uptime|free|locale|getconf|groups|lscpu|sw_vers|pgrep|lsof|netstat|whereis|clear|jobs|disown", loads: shows, traits: anyArguments},
		{name: "ss", loads: shows, options: "-K!outside -D=write", operands: "text...", traits: tame, risky: "--kill --diag"},
		{name: "ps", loads: shows, traits: anyArguments, rule: ps},
		{name: "pkill|killall", loads: shows, effects: outside, traits: anyArguments},
		{name: "unzip", loads: shows, options: "-lptZ!names", operands: "read text...", traits: tame, rule: onlyPrints},
		{name: "gzip|gunzip", loads: shows, options: "-dnqv123456789 -clt!names", operands: "read...", obeys: "GZIP", rule: onlyPrints},
		{name: "zip", loads: shows, options: "-qrjy0123456789 -x=", operands: "output read...", obeys: "ZIP*"},
		{name: "patch", loads: "changes the files that a patch names", options: "-RNsfu -pF= -i=patch --dry-run!idle", operands: "write patch", effects: writes, rule: applyPatch},

		{name: "gh", loads: "talks to GitHub", traits: anyOption | subcommands},
		{name: "gh pr|gh issue|gh run|gh repo|gh release|gh workflow", traits: subcommands},
		{name: "gh pr view|gh pr list|gh pr diff|gh pr checks|gh pr status|gh issue view|gh issue list|gh run view|gh run list|gh run watch|gh repo view|gh release list|gh release view|" +
			"gh workflow list|gh search", effects: network | reads, traits: anyArguments},
		{name: "docker ps|docker images|docker version|docker info|docker logs|podman ps|podman images", effects: reads, traits: anyArguments},
	}
}

// toolRows are for compilers, test runners, linters and package managers. To fetch the
// dependencies that a project declares is part of building it. To add one is network.
func toolRows() []row {
	const (
		code     = "runs code that can load any file"
		manifest = "reads package.json"
		tool     = anyArguments | anyOption
	)
	return []row{
		{name: "make|gmake", loads: "reads a Makefile", options: "-sknqBr -p!private --print-data-base!private -j? -C=chdir -f=script --directory=chdir --file=script --makefile=script", operands: "target...", traits: anyOption, rule: makefiles,
			risky: "--eval -E"},
		{name: "just", loads: "reads a justfile", first: "justfile Justfile .justfile", options: "-f=script --justfile=script", operands: "target...", traits: anyOption, rule: loadNearest,
			risky: "-c --command"},
		{name: "gradle|gradlew|mvn|mvnw|rake|task|mage|sbt", loads: readsCode, operands: "target...", traits: anyOption, risky: "--scan"},
		{name: "gcc|cc|g++|c++|clang|clang++|clang-format|clang-tidy|cmake|ctest|ninja|javac|protoc|shellcheck|shfmt|yamllint|markdownlint|actionlint|hadolint|rspec|rubocop|" +
			"gofmt|goimports|gofumpt|golangci-lint|staticcheck|gotestsum|golint|revive|errcheck|gosec|govulncheck|deadcode|sqlc|templ|swag|wire|gopls|mockgen|stringer|benchstat|rustc|rustfmt|rustdoc|" +
			"tsc|vue-tsc|eslint|prettier|biome|oxlint|stylelint|jest|vitest|mocha|ava|esbuild|rollup|webpack|tsup|knip|swc|babel|postcss|tailwindcss|sass|svelte-check|depcheck|madge|typedoc|" +
			"pytest|py.test|unittest|mypy|pyright|ruff|black|isort|flake8|pylint|pyflakes|pycodestyle|bandit|basedpyright|ty|autopep8|yapf|pydocstyle|vulture|codespell|phpunit|sphinx-build",
			loads: readsCode, effects: builds, traits: tool, risky: "--install --basetemp --pastebin --post-run-command --raw-command", rule: buildTool},
		{name: "tox|nox|vite|next|nuxt|astro|turbo|nx|playwright|cypress|uvicorn|gunicorn|flask|django-admin|alembic|mkdocs|pre-commit", loads: readsCode, effects: runsCode, traits: tool, rule: projectTool},
		{name: "deno|dotnet|swift|zig|mix|bazel|buf|prisma|rustup", loads: readsCode, options: "-vV --version", traits: anyOption | subcommands},
		{name: "deno test|deno check|deno lint|deno fmt|dotnet build|dotnet test|dotnet format|dotnet restore|swift build|swift test|zig build|zig test|zig fmt|mix compile|mix test|mix format|" +
			"bazel build|bazel test|buf lint|buf build|buf generate|prisma generate|prisma format|prisma validate", effects: builds, traits: anyArguments, rule: buildTool},
		{name: "deno task", operands: "target text..."},
		{name: "rustup show|rustup which", effects: reads, traits: anyArguments},
		{name: "sqlite3", loads: "can run commands and read any file", effects: reads, traits: anyArguments | anyOption, rule: sqlite},
		{name: "uvx|twine|awscli|http.server|ensurepip|pipx", loads: readsCode, effects: network | unknown, traits: tool},

		{name: "node|tsx|ts-node", loads: code, options: "-ep=code!first -r= -v!idle -ci --eval=code!first --print=code!first --require= --import= --loader= --env-file=read --version!idle --help!idle " +
			"--test!idle --check", operands: "script text...", effects: runsCode, traits: anyOption | optionsFirst, rule: node},
		{name: "python", loads: code, options: "-bBdEiIOqsSuv -WX= -Vh!idle --version!idle --help!idle -c=code!first!last -m=!first!last", operands: "script text...", traits: anyOption | optionsFirst, rule: python},
		{name: "php", loads: code, options: "-l -v!idle -d= -r=code!first -S=!network", operands: "script text...", effects: runsCode, traits: anyOption | optionsFirst, rule: interpreter},
		{name: "ruby|perl|lua|Rscript", loads: code, options: "-wnplac0123456789 -v!idle --version!idle -MIr= -i?!edits -eE=code!first", operands: "script text...", effects: runsCode,
			traits: anyOption | optionsFirst, rule: interpreter},

		{name: "npm|pnpm|yarn|bun", loads: manifest, first: "package.json", effects: builds, traits: anyOption | subcommands | passesOptions | runsScripts, rule: loadNearest,
			options: "-vrswDE -g!outside -C=chdir -F= --prefix=chdir --cwd=chdir --dir=chdir --filter= --workspace= --version --silent --recursive --workspaces --global!outside " +
				"--frozen-lockfile --immutable --location=!outside --registry=!network --loglevel= --omit= --include= --reporter= --script-shell=!unknown"},
		{name: "npm run|npm run-script|pnpm run", operands: "target text..."},
		{name: "yarn run|bun run", operands: "text...", rule: runScriptOrTool},
		{name: "npm test|npm t|pnpm test|yarn test|bun test|npm pack|npm rebuild|npm ci|npm prune|npm dedupe", operands: "text...", effects: builds},
		{name: "npm start|pnpm start|yarn start", operands: "text...", effects: runsCode},
		{name: "npm install|npm i|pnpm install|pnpm i|yarn install|bun install", operands: "package...", effects: builds | writes},
		{name: "npm uninstall|npm remove|npm rm|pnpm remove|yarn remove|bun remove|npm pkg", operands: "text...", effects: writes},
		{name: "npm ls|npm list|npm why|npm explain|npm root|pnpm ls|pnpm list|pnpm why|yarn list|yarn why", operands: "text...", effects: reads},
		{name: "npm publish|npm update|npm view|npm info|npm outdated|npm audit|pnpm add|pnpm publish|yarn add|yarn publish|bun add", operands: "text...", effects: network | runsCode | writes},
		{name: "npm exec|pnpm exec|yarn exec|bun x", operands: "command...", traits: optionsFirst, rule: runTool},
		{name: "yarn workspace", operands: "text command...", traits: optionsFirst, rule: yarnWorkspace},
		{name: "npx|bunx", loads: manifest, first: "package.json", options: "-y --yes --no-install --no -p=!network --package=!network", operands: "command...", traits: optionsFirst, rule: runTool},

		{name: "go", loads: "reads the module's code", first: "go.mod", options: "-C=chdir", traits: anyOption | subcommands, rule: loadNearest},
		{name: "go build|go test|go vet|go fmt|go fix|go work", effects: builds, traits: anyArguments, risky: "-exec -toolexec -vettool"},
		{name: "go run", effects: runsCode, traits: anyArguments, risky: "-exec -toolexec", rule: goRun},
		{name: "go generate", effects: runsCode, traits: anyArguments},
		{name: "go list|go doc|go version|go help|go env", effects: reads, traits: anyArguments, rule: goQuery},
		{name: "go clean", effects: builds, traits: anyArguments, risky: "-modcache -i"},
		{name: "go mod|go tool", traits: subcommands},
		{name: "go mod tidy|go mod download|go mod verify|go mod why|go mod graph|go mod init|go mod edit|go mod vendor|go tool cover|go tool pprof|go tool nm|go tool compile|go tool objdump|" +
			"go tool staticcheck|go tool golangci-lint", effects: builds, traits: anyArguments},
		{name: "go get", effects: network | writes, traits: anyArguments},
		{name: "go install|cargo install", effects: network | outside | builds, traits: anyArguments},

		{name: "cargo", loads: "reads the crate's code", first: "Cargo.toml build.rs", options: "-qvV --version --list --locked --offline --frozen --quiet", traits: anyOption | subcommands},
		{name: "cargo build|cargo b|cargo test|cargo t|cargo check|cargo c|cargo clippy|cargo fmt|cargo doc|cargo bench|cargo nextest|cargo tree|cargo metadata|cargo clean|cargo fetch|" +
			"cargo insta|cargo tarpaulin|cargo machete|cargo miri|cargo fix|cargo expand|cargo llvm-cov|cargo new|cargo init|cargo remove", effects: builds, traits: anyArguments, risky: "--config"},
		{name: "cargo run|cargo r|cargo xtask", effects: runsCode, traits: anyArguments, risky: "--config", rule: projectTool},
		{name: "cargo add|cargo update|cargo search|cargo publish|cargo audit", effects: network | writes, traits: anyArguments},

		{name: "pip", loads: readsCode, options: "-qV --version", traits: anyOption | subcommands},
		{name: "pip list|pip show|pip freeze|pip check|uv pip list|uv pip show|uv pip freeze|uv tree|poetry show|poetry check", effects: reads, traits: anyArguments},
		{name: "pip install|uv pip install", options: "-qU -rc=read -e=package -i=!network --requirement=read --editable=package --index-url=!network --extra-index-url=!network " +
			"--user!outside --system!outside --break-system-packages!outside", operands: "package...", effects: builds | writes, rule: pipInstall},
		{name: "uv|poetry|pdm|hatch|pipenv|bundle", loads: readsCode, first: "pyproject.toml", options: "-qV --version --quiet --directory=chdir", traits: anyOption | subcommands},
		{name: "deactivate", loads: "leaves a virtual environment", rule: deactivate},
		{name: "uv pip", traits: subcommands},
		{name: "uv sync|uv lock|uv venv|uv build|uv remove|poetry install|poetry lock|poetry build|pdm install|pdm sync|hatch build|hatch test|bundle install", effects: builds | writes, traits: anyArguments},
		{name: "uv add|uv publish|poetry add|poetry update|poetry publish", effects: network | writes, traits: anyArguments},
		{name: "uv run|poetry run|pdm run|hatch run|pipenv run|bundle exec", operands: "command...", traits: optionsFirst, rule: runTool, options: "-q -p= -m!module --module!module --python= --extra= --group= " +
			"--package= --project=read --directory=chdir --env-file=read --with=!network --frozen --locked --no-sync --no-project --all-extras --all-groups --dev --no-dev --quiet --offline"},
		{name: "coverage", loads: code, effects: builds, traits: tool, rule: coverage},
	}
}

// buildTool is the rule of compilers and linters.
func buildTool(c *call) {
	if c.name == "cmake" && slices.Contains(c.args, literal("-E")) {
		c.doubt("cmake -E may do anything")
	}
	if c.name == "ctest" && slices.ContainsFunc(c.args, func(w word) bool { return w.in("Experimental* Nightly* Continuous* Submit") }) {
		c.does(network) // to a dashboard
	}
	if slices.ContainsFunc(c.args, func(w word) bool { return w.in("install uninstall") }) {
		c.does(outside)
	}
}

// projectTool is the rule of a program that runs the project's code under a subcommand.
func projectTool(c *call) {
	args := c.args[slices.Index(c.args, literal("--"))+1:]
	c.judgeArguments(args)
	switch {
	case len(args) == 0:
	case args[0].in("install install-deps autoupdate"):
		c.does(network | runsLater)
	case args[0].in("shell dbshell exec gh-deploy"):
		c.does(unknown)
	}
}

// runTool follows a program that starts another in the project's environment.
func runTool(c *call) {
	loadNearest(c)
	words, s := c.operands, c.clone(c.scope)
	s.variables["VIRTUAL_ENV"] = variable{word: literal(c.disk.top + "/.venv")}
	switch {
	case len(words) == 0 || c.unsure:
		c.doubt("what %s starts is not known", c.name)
	case c.marks["module"]:
		words = slices.Concat([]word{literal("python"), literal("-m")}, words)
	case words[0].in("*.py -"):
		words = slices.Concat([]word{literal("python")}, words)
	}
	c.start(s, words, c.input)
}

func coverage(c *call) {
	at := slices.IndexFunc(c.args, func(w word) bool { return w.in("-m *.py") })
	if at > 0 && c.args[0].is("run") {
		c.start(c.scope, slices.Concat([]word{literal("python")}, c.args[at:]), c.input)
	}
}

// followScript is for pnpm NAME, which runs the script or the tool of that name.
func (c *call) followScript() bool {
	name := c.operands[0]
	r, isTool := findRow(name.text)
	switch {
	case !name.known() || c.name == "npm":
		return false
	case among(c.name, "bun*") && name.in("*.ts *.js *.tsx *.mjs"):
		c.does(runsCode)
		c.loadScript(c.scope.dir, name)
		c.judgeName(name)
	case isTool && r.loads != "":
		c.start(c.scope, c.operands, c.input)
	case name.in(buildTargets+" start dev serve preview generate codegen e2e") || strings.Contains(name.text, ":"):
		c.apply("target", name)
	default:
		return false
	}
	return true
}

// runScriptOrTool is for a run that starts any program if there is no script of that name.
func runScriptOrTool(c *call) {
	loadNearest(c)
	if len(c.operands) > 0 && !c.followScript() {
		c.doubt("%s %.40s may be any program", c.name, c.operands[0])
	}
}

// pipInstall changes the system's Python, unless it is a virtual environment's.
func pipInstall(c *call) {
	if !c.inEnvironment && !strings.HasPrefix(c.name, "uv ") && !c.disk.holds(c.scope.variables["VIRTUAL_ENV"].text) {
		c.does(outside)
	}
}

func deactivate(c *call) {
	c.scope.variables["VIRTUAL_ENV"] = variable{word: literal("")}
}

func goRun(c *call) {
	loadNearest(c)
	for i, arg := range c.args {
		first, _, _ := strings.Cut(arg.text, "/")
		switch {
		case arg.in("-*") || i > 0 && c.args[i-1].in("-tags -ldflags -gcflags"):
			continue
		case !arg.known():
			c.unsureOf(arg, "the package %.60s is only known at run time", arg)
		case strings.Contains(arg.text, "@") || strings.Contains(strings.Trim(first, "."), ".") && !arg.in("*.go"):
			c.does(network)
		}
		c.judgeName(arg)
		c.judgeArguments(c.args[i+1:])
		return
	}
}

func goQuery(c *call) {
	loadNearest(c)
	switch {
	case c.name == "go list" && !slices.ContainsFunc(c.args, func(w word) bool { return w.in("-f*") }):
		c.lists = anyFiles
	case c.name != "go env":
	case slices.ContainsFunc(c.args, func(w word) bool { return !w.known() || w.in("-w -u") }):
		c.does(outside | writes)
	case len(c.args) == 1 && c.home != "":
		c.lists = map[string]string{"GOPATH": c.home + "/go", "GOMODCACHE": c.home + "/go/pkg/mod", "GOROOT": "/usr/local/go"}[c.args[0].text]
	}
}

// sqlite is known only while it is given queries and commands that show things.
func sqlite(c *call) {
	words := slices.DeleteFunc(slices.Clone(c.args), func(w word) bool { return w.in("-header -column -json -csv -line -table -readonly") })
	if len(words) == 1 && c.input != nil {
		for line := range strings.Lines(*c.input) {
			words = append(words, literal(strings.TrimSpace(line)))
		}
	}
	shows := func(w word) bool {
		text := strings.Replace(strings.TrimRight(strings.ToLower(w.text), "; "), "pragma ", "pragma:", 1)
		return w.known() && among(text, "select* explain* .schema* .tables .indexes* .dump pragma:integrity_check pragma:table_info(*") && !containsAny(text, "; \n") &&
			!slices.ContainsFunc(wordsOf(text, "_"), func(name string) bool { return among(name, "readfile writefile zipfile fsdir load_extension edit") })
	}
	if len(words) < 2 || words[0].in("-*") || slices.ContainsFunc(words[1:], func(w word) bool { return !shows(w) }) {
		c.does(unknown)
	}
}

// compose follows docker compose, of whose commands only these two just look.
func compose(c *call) {
	if c.unsure || len(c.operands) == 0 || !c.operands[0].in("ps logs") {
		c.does(privileged | runsCode | network)
	}
}

func df(c *call) {
	if len(c.operands) > 0 {
		c.widen("df looks at a path")
	}
}

func fd(c *call) {
	if len(c.operands) == 0 || !c.picksPrivate(strings.ReplaceAll(c.operands[0].text, `\`, "")) {
		c.lists = c.filesIn(c.operands[min(1, len(c.operands)):], anyFiles)
	}
}

func yq(c *call) {
	if slices.ContainsFunc(c.operands, func(w word) bool { return containsAny(w.text, "load system") }) {
		c.does(unknown)
	}
}

// ps shows other processes' variables with e, or on macOS -E.
func ps(c *call) {
	for i, arg := range c.args {
		if i == 0 && !arg.in("-*") && strings.Contains(arg.text, "e") || arg.in("-*") && strings.Contains(arg.text, "E") || arg.in("e eww") {
			c.does(private)
		}
	}
}

// onlyPrints is the rule of a program that makes or replaces files unless it is told to print.
func onlyPrints(c *call) {
	if !c.marks["names"] && len(c.operands) > 0 {
		c.doubt("%s may write any file", c.name)
	}
}

// applyPatch follows patch and git apply, whose patch is a file or their input.
func applyPatch(c *call) {
	switch {
	case c.marks["idle"] || c.marks["patch"]:
	case c.input != nil:
		c.patches(*c.input)
	default:
		c.doubt("%s may change any file", c.name)
	}
}

func (c *call) patchFile(w word) {
	c.marks["patch"] = true
	c.read(c.scope.dir, w)
	content, err := c.disk.read(path.Clean(join(c.scope.dir, w.text)), maxSteps)
	switch {
	case c.marks["idle"]:
	case err != nil || !w.known():
		c.doubt("%s may change any file", c.name)
	default:
		c.patches(string(content))
	}
}

// patches notes the effects of writing the files that a patch names.
func (c *call) patches(patch string) {
	for line := range strings.Lines(patch) {
		if !among(line, "+++* ---* diff* rename* copy*") {
			continue
		}
		for _, name := range strings.Fields(line)[1:] {
			p, found := c.locate(c.scope.dir, literal(strings.Trim(name, `"`)))
			if found && !isDevice(p.spelled) {
				c.visit(writing, p)
			}
		}
	}
}

// yarnWorkspace follows the yarn command that comes after a workspace's name.
func yarnWorkspace(c *call) {
	if len(c.operands) > 1 {
		c.start(c.scope, slices.Concat([]word{literal("yarn")}, c.operands[1:]), c.input)
	}
}
