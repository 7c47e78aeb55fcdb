package reach

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/zqk-governance/kgov/internal/gitconfig"
)

// A GitUse says which repositories a command uses, and what it uses of them.
type GitUse struct{ uses []gitUse }

// IsZero reports whether no git command runs.
func (g GitUse) IsZero() bool { return len(g.uses) == 0 }

type gitUse struct {
	top    string // the working tree, from the root; "." also if it is above the root
	staged bool
	// names are words that may name a remote ref, or a file such as FETCH_HEAD or a ref's log.
	names []string
	// anyName means that one of them is not known.
	anyName bool
	// unseen means that no git command was found, though other code may run one.
	unseen bool
}

// gitRisky are the options by which git's local subcommands write or run more than their rows say.
const gitRisky = "--output --output-directory --ext-diff --exec --open-files-in-pager --pathspec-from-file --no-index --unsafe-paths --directory --template --separate-git-dir --strategy --contents"

// In these rows the marks are "tree" (reads the working files), "message" (gives
// one, so no editor starts) and "annotated" (needs one).
func gitRows() []row {
	const (
		changes    = "changes working files"
		unfollowed = "reads what is not followed"
		diffs      = "-pu!tree -sw -U? -M? --patch!tree --stat?!tree --shortstat!tree --numstat!tree --name-only --name-status --no-patch --color? --no-color " +
			"--no-ext-diff --no-textconv --unified? --diff-filter= --word-diff? "
		merges  = "-q -X= --no-edit --continue --abort!discards --skip!discards "
		commits = "-0123456789 -n= --max-count= --oneline --graph --decorate? --no-decorate --all --reverse --first-parent --no-merges --merges --abbrev-commit " +
			"--pretty? --format? --date= --since= --until= --author= --grep= --follow "
	)
	return []row{
		{name: "git", options: "-P -C=chdir -c=rule --no-pager --no-optional-locks --version --help", traits: client | subcommands, rule: git,
			obeys: "GIT_* PAGER EDITOR VISUAL LESS* LV GNUPGHOME GPG_* GCM_*"},
		{name: "git push", operands: "rule...", effects: network, options: "-vqnu46 -o= -fd!discards --verbose --quiet --dry-run --set-upstream --all --tags --follow-tags --atomic " +
			"--porcelain --progress --no-verify --push-option= --force!discards --force-with-lease?!discards --force-if-includes --delete!discards --prune!discards --mirror!discards"},
		{name: "git fetch", options: "-vqtnp46 -f --verbose --quiet --all --tags --no-tags --prune --force --dry-run --progress --unshallow --depth=", operands: "rule...", effects: network | writes},
		{name: "git ls-remote", options: "-qt --tags --heads --refs --exit-code", operands: "rule...", effects: network},
		{name: "git commit", operands: "rule...", effects: writes, options: "-qsn -S? -a!tree -m=!message -F=read!message --quiet --signoff --no-verify --gpg-sign? --no-gpg-sign --all!tree " +
			"--message=!message --file=read!message --no-edit!message --amend --allow-empty --allow-empty-message --author= --date="},
		{name: "git tag", operands: "text...", effects: writes, options: "-l -n? -fd!discards -as!annotated -u=!annotated -m=!message -F=read!message --list --sort= --points-at= " +
			"--force!discards --delete!discards --annotate!annotated --sign!annotated --message=!message"},
		{name: "git branch", operands: "text...", effects: reads, options: "-avrlq -dmc!writes -DMCf!discards --all --remotes --verbose --list --show-current --sort= --format= --merged --no-merged --contains " +
			"--delete!writes --force!discards"},
		{name: "git add", options: "-nvfuAN --all --update --force --verbose --dry-run --intent-to-add", operands: "rule...", effects: writes},
		{name: "git status", options: "-sbzv -u? --short --branch --long --porcelain? --untracked-files? --ignored?", operands: "text...", effects: reads},
		{name: "git diff", options: diffs + "--cached --staged --quiet --exit-code --check", operands: "rule...", effects: reads},
		{name: "git log|git show", options: diffs + commits, operands: "text...", effects: reads},
		{name: "git rev-list", options: commits + "--count", operands: "text...", effects: reads},
		{name: "git rev-parse", options: "-q --short? --abbrev-ref? --verify --quiet --show-toplevel --git-dir --is-inside-work-tree", operands: "text...", effects: reads},
		{name: "git describe", options: "--tags --always --long --exact-match --abbrev? --match= --dirty?!tree", operands: "text...", effects: reads},
		{name: "git merge-base", options: "--is-ancestor", operands: "text...", effects: reads},
		{name: "git ls-files", options: "-zcs -mdo!tree -i!wide --ignored!wide --cached --stage --modified!tree --others!tree --exclude-standard!tree", operands: "text...", effects: reads},
		{name: "git remote", options: "-v --verbose", effects: reads, traits: subcommands},
		{name: "git blame|git grep|git shortlog", loads: "reads working files", options: "-nilwsE -Le= -O!unknown", operands: "text...", effects: reads},
		{name: "git ls-tree|git cat-file|git check-ignore|git check-attr|git for-each-ref|git show-ref|git name-rev|git diff-tree|git diff-index|git diff-files|git cherry|git range-diff|" +
			"git count-objects|git fsck|git version|git reflog|git whatchanged|git show-branch|git merge-tree", loads: unfollowed, operands: "text...", effects: reads},
		{name: "git config", loads: unfollowed, options: "-l!idle -f=read!unknown -e!unknown --list!idle --get!idle --get-all!idle --get-regexp!idle --global --system --local", operands: "text...", effects: reads,
			risky: "--file --edit"},
		{name: "git worktree|git submodule|git bisect", loads: changes, traits: subcommands},
		{name: "git worktree list|git submodule status|git remote get-url|git bisect log", loads: unfollowed, operands: "text...", effects: reads},
		{name: "git worktree add", options: "-d -b= -B=!discards --detach", operands: "folder text", effects: writes},
		{name: "git bisect start|git bisect good|git bisect bad|git bisect skip|git bisect reset", operands: "text...", effects: writes},
		{name: "git bisect run", operands: "command...", effects: writes, traits: optionsFirst},
		{name: "git archive", loads: unfollowed, options: "-o=write --format= --prefix=", operands: "text...", effects: reads, risky: "--remote --add-file"},
		{name: "git format-patch", loads: unfollowed, options: "-o=folder", operands: "text...", effects: reads | writes},
		{name: "git remote show", loads: unfollowed, operands: "text...", effects: network},
		{name: "git apply", loads: changes, options: "-v3R -p= --check!idle --stat!idle --apply!unknown", operands: "patch...", effects: writes},

		{name: "git checkout", loads: changes, options: "-qt -b= -fpm!discards --patch!discards --merge!discards --orphan= -B=!discards --quiet --detach --track --force!discards --ours!discards --theirs!discards", operands: "text...", effects: writes},
		{name: "git switch", loads: changes, options: "-qdt -c= -f!discards -C=!discards --create= --detach --force!discards --discard-changes!discards", operands: "text...", effects: writes},
		{name: "git restore", loads: changes, options: "-q -s= -S!index -W!discards --source= --staged!index --worktree!discards", operands: "text...", effects: writes},
		{name: "git reset", loads: changes, options: "-q --soft --mixed --keep --hard!discards --merge!discards", operands: "text...", effects: writes},
		{name: "git clean", loads: changes, options: "-dxXq -f!discards -n!index -e= --force!discards --dry-run!index", operands: "text...", effects: writes},
		{name: "git stash", loads: changes, options: "-uqk -m= --include-untracked --keep-index --message=", operands: "text...", effects: writes},
		{name: "git rm|git mv", loads: changes, options: "-rq -f!discards --cached --force!discards", operands: "text...", effects: writes},
		{name: "git merge", loads: changes, options: merges + "-m= -s!unknown --ff-only --no-ff --squash", operands: "text...", effects: writes},
		{name: "git rebase", loads: changes, options: merges + "-m -xs!unknown --no-ff --onto=", operands: "text...", effects: writes},
		{name: "git cherry-pick|git revert", loads: changes, options: merges + "-xs -m=", operands: "text...", effects: writes},
		{name: "git pull|git clone", loads: changes, options: "-qv -b= --rebase? --no-rebase --ff-only --no-edit --depth= --branch=", operands: "text...", effects: writes | network},
		{name: "git init", loads: "makes a repository", options: "-q -b=", operands: "folder", effects: writes},
	}
}

// git is the rule of all its subcommands.
func git(c *call) {
	sub := strings.TrimPrefix(c.name, "git ")
	dir := c.scope.dir
	if c.name == "git" && len(c.args) == 1 && c.args[0].is("--version") {
		return
	}
	c.gitEffects(sub)
	if !c.disk.holds(dir) {
		c.widen("git runs in a folder that is not known to be in the workspace")
		if dir == "" {
			c.does(unknown)
		} else if c.row.effects == reads {
			c.visit(reading, place{spelled: dir, real: dir})
		} else {
			c.visit(writing, place{spelled: dir, real: dir})
		}
		dir = c.disk.top
	}
	for _, v := range c.values {
		key, _, _ := strings.Cut(v.text, "=")
		if v.option == "-c" && v.role == "rule" && (!among(strings.ToLower(key), harmlessOverrides) || !strings.Contains(v.text, "=")) {
			c.widen("git -c %.40s may start a program", key)
			if !v.in("core.pager=cat core.pager= core.editor=true sequence.editor=true sequence.editor=:") {
				c.does(unknown)
			}
		}
	}
	repo, found := findRepository(c.disk, dir)
	if !found {
		c.widen("git finds no repository")
		c.useGit(gitUse{top: "."})
		return
	}
	if sub == "rev-parse" && len(c.args) == 1 && c.marks["--show-toplevel"] {
		c.lists = repo.top
	}
	use := gitUse{top: ".", staged: !among(sub, "push fetch ls-remote tag branch log show rev-list rev-parse describe merge-base remote") || c.marks["--dirty"]}
	if c.disk.holds(repo.top) {
		use.top = c.disk.name(repo.top)
	}
	c.gitNames(sub, &use)
	c.useGit(use)
	for ; c.disk.holds(dir) && within(dir, repo.top) && dir != "/"; dir = path.Dir(dir) {
		c.touch(relying, dir+"/.git")
		c.touch(relying, dir+"/HEAD")
	}
	// A hook has no time to read a large index, and these seldom need a ticket.
	if c.scope.inherits && among(sub, "status diff add commit ls-files") {
		c.widen("git's index is not read for the requester's own shell")
	}
	config := c.checkRepository(repo, use.staged || sub == "fetch")
	c.gitFiles(sub, repo)
	c.checkStaging(sub)
	if sub == "commit" {
		c.checkLeftovers(repo)
	}
	if among(sub, "push fetch ls-remote") {
		c.checkRemotes(repo, config)
	}
	if (sub == "commit" || c.marks["annotated"] || sub == "tag" && c.signsTags(config)) && !c.marks["message"] {
		c.widen("%s starts an editor", c.name)
	}
}

// signsTags reports whether git tag NAME may make a tag that needs a message.
func (c *call) signsTags(config gitConfig) bool {
	if len(c.operands) == 0 || c.marks["-l"] || c.marks["--list"] || c.marks["-d"] || c.marks["--delete"] {
		return false
	}
	return slices.ContainsFunc(config, func(s setting) bool { return s.key() == "tag.gpgsign" && s.value != "false" }) ||
		slices.ContainsFunc(c.values, func(v value) bool { return v.option == "-c" && among(strings.ToLower(v.text), "tag.gpgsign=*") })
}

// staging is what the git commands do with the index, in any order.
type staging struct {
	users int
	// folders is set if one may stage a folder, which may be a repository.
	folders bool
}

// checkStaging widens if one command may make a submodule of a repository in the
// working tree, and another then look into it, which obeys that repository's config.
func (c *call) checkStaging(sub string) {
	if !among(sub, "add commit status diff ls-files fetch") && !c.marks["--dirty"] {
		return
	}
	c.staging.users += 1 + c.repeating
	if among(sub, "add commit") {
		all := len(c.operands) == 0 && (sub == "add" || c.marks["tree"])
		c.staging.folders = c.staging.folders || all || slices.ContainsFunc(c.operands, func(w word) bool { return !c.namesOneFile(w) })
	}
	if c.staging.folders && c.staging.users > 1 {
		c.widen("git may stage a repository, and then obey its config")
	}
}

// namesOneFile reports whether a pathspec is sure to mean a plain file. Only a copy that
// plants could make it a folder, and that overlaps with git's reading of the tree.
func (c *call) namesOneFile(w word) bool {
	return w.known() && !strings.ContainsAny(w.text, `*?[\:`) && c.scope.dir != "" && c.disk.isFile(path.Clean(join(c.scope.dir, w.text)))
}

// checkLeftovers widens if a merge has left what makes git commit change working files.
func (c *call) checkLeftovers(repo repository) {
	resolutions, err := repo.disk.read(repo.dir+"/MERGE_RR", 0)
	if repo.disk.exists(repo.dir+"/MERGE_AUTOSTASH") || len(resolutions) > 0 || err != nil && !missing(err) {
		c.widen("git commit finishes a merge, which may change working files")
	}
}

// gitNames notes the revisions that could stand for something besides a local ref.
func (c *call) gitNames(sub string, use *gitUse) {
	operands := c.operands
	if among(sub, "fetch ls-remote add commit status") {
		return
	}
	if sub == "push" && len(operands) > 0 {
		operands = operands[1:]
	}
	// These go by remote refs that no operand names.
	for option := range strings.FieldsSeq("--mirror --force-with-lease --remotes -r") {
		use.anyName = use.anyName || c.marks[option]
	}
	use.anyName = use.anyName || sub != "push" && c.marks["--all"] || sub == "branch" && c.marks["-a"]
	underWay := c.marks["--continue"] || c.marks["--abort"] || c.marks["--skip"]
	// With no operand these go by the upstream, and what looks like one may be an unknown option's value.
	use.anyName = use.anyName || among(sub, "merge rebase") && (len(operands) == 0 || c.unsure || c.marks["unknown"]) && !underWay
	if sub == "stash" {
		use.names = append(use.names, "logs/refs/stash")
	}
	for _, v := range c.values {
		if among(v.option, "--onto --source --points-at") || sub == "restore" && v.option == "-s" {
			operands = append(slices.Clip(operands), v.word)
		}
	}
	for _, operand := range operands {
		if operand.is("-") && among(sub, "checkout switch merge rebase cherry-pick") {
			use.names = append(use.names, "logs/HEAD")
		}
		if strings.Contains(operand.text, "@{") || strings.HasPrefix(operand.text, ":/") {
			c.widen("%.60s depends on what git keeps beside its refs", operand)
		}
		use.anyName = use.anyName || !operand.known() || strings.ContainsAny(operand.text, "*{") || strings.HasPrefix(operand.text, ":/")
		use.staged = use.staged || sub != "push" && strings.HasPrefix(operand.text, ":")
		revision, _, _ := strings.Cut(strings.TrimLeft(operand.text, "+^"), ":")
		for name := range strings.SplitSeq(strings.ReplaceAll(revision, "...", ".."), "..") {
			name, _, _ = strings.Cut(strings.ReplaceAll(name, "^", "~"), "~")
			use.names = append(use.names, name)
			if ref, _, inLog := strings.Cut(name, "@{"); inLog {
				for place := range strings.FieldsSeq("logs/ logs/refs/ logs/refs/heads/ logs/refs/remotes/") {
					use.names = append(use.names, place+cmp.Or(ref, "HEAD"))
				}
			}
		}
	}
}

func (a *analysis) useGit(use gitUse) {
	for i, other := range a.git.uses {
		if other.top == use.top {
			a.git.uses[i] = gitUse{top: use.top, staged: use.staged || other.staged, names: append(other.names, use.names...), anyName: use.anyName || other.anyName}
			return
		}
	}
	a.git.uses = append(a.git.uses, use)
}

// gitFiles notes the working files that a subcommand reads.
func (c *call) gitFiles(sub string, repo repository) {
	top := repo.top
	if !c.disk.holds(top) {
		top = c.disk.top
	}
	// These read ignore and attribute files in every folder, and a pathspec can name any file.
	if c.marks["tree"] || among(sub, "add status diff show") || sub == "commit" && len(c.operands) > 0 {
		c.read(top, literal("."))
		if top != repo.top {
			c.widen("the repository holds more than the workspace")
		}
	}
	if among(sub, "add commit diff") {
		for _, operand := range c.operands {
			// Given a path outside its tree, git diff compares plain files.
			if sub == "diff" && !operand.known() || operand.known() && c.scope.dir != "" && c.namesPrivateOrOutside(operand) {
				c.read(c.scope.dir, operand)
			}
		}
	}
	for _, name := range []string{".gitattributes", ".mailmap"} {
		if c.disk.exists(top+"/"+name) && (name == ".gitattributes" || among(sub, "log rev-list")) {
			c.bind(place{spelled: top + "/" + name, real: top + "/" + name})
		}
	}
}

func (c *call) namesPrivateOrOutside(w word) bool {
	name := path.Clean(join(c.scope.dir, w.text))
	return !c.disk.holds(name) || c.private.Match(c.disk.name(name))
}

// checkRepository widens if anything in a repository could make git start a program.
func (c *call) checkRepository(repo repository, usesIndex bool) gitConfig {
	// A script may run git often, but a repository is the same each time.
	key := repo.top + "\x00" + repo.dir
	config, checked := c.repositories[key]
	if !checked {
		c.steps += 100
		config = c.checkSettings(repo)
		c.repositories[key] = config
	}
	if (c.hooked[repo.top] || len(repo.hooks()) > 0) && !among(strings.TrimPrefix(c.name, "git "), "log show diff rev-list rev-parse describe merge-base ls-files remote blame grep shortlog") {
		c.does(runsCode)
	}
	if _, checked = c.repositories[key+"\x00index"]; usesIndex && !checked && c.why == "" {
		c.repositories[key+"\x00index"] = nil
		entries, err := repo.staged(config)
		if err != nil {
			c.widen("git's index cannot be read")
		}
		if slices.ContainsFunc(entries, func(e stagedEntry) bool { return e.mode == submoduleMode }) {
			c.widen("git reads the settings of submodules")
		}
	}
	return config
}

func (c *call) checkSettings(repo repository) gitConfig {
	if repo.doubt != "" {
		c.widen("%s", repo.doubt)
	}
	if repo.foreign {
		return nil
	}
	c.note(touch{how: relying, path: repo.dir, isRepository: true})
	c.note(touch{how: relying, path: repo.common, isRepository: true})
	c.touch(relying, repo.top+"/.gitmodules")
	for _, hook := range repo.hooks() {
		c.widen("git runs the hook %.60s", hook)
		if c.disk.holds(repo.common) {
			c.loadIfThere(repo.common+"/hooks", literal(hook))
		}
	}
	config, understood := repo.config()
	if !understood {
		c.widen("git's config is not understood")
	}
	for _, s := range config {
		// A subsection can hold a credential, so the reason leaves it out.
		if !s.harmless() {
			c.widen("git's config sets %.40s.%.40s", s.section, s.name)
		}
		if s.key() == "core.hookspath" {
			c.loadHooks(repo, s.value)
		}
	}
	c.checkUserSettings(repo)
	for _, name := range []string{"objects/info/alternates", "objects/info/http-alternates", "reftable"} {
		if repo.disk.exists(repo.common + "/" + name) {
			c.widen("git uses %s", path.Base(name))
		}
	}
	for _, name := range []string{"remotes", "branches"} {
		entries, err := repo.disk.list(repo.common + "/" + name)
		if len(entries) > 0 || err != nil {
			c.widen("git reads remotes from .git/%s", name)
		}
	}
	if repo.disk.exists(repo.top+"/.gitmodules") || repo.disk.exists(repo.dir+"/modules") {
		c.widen("git reads the settings of submodules")
	}
	// There may be very many, and they can only widen.
	if c.why == "" {
		_, err := repo.refs()
		if err != nil {
			c.widen("git's refs cannot be read")
		}
	}
	return config
}

// loadHooks lists those in a folder that core.hooksPath names, if the workspace holds it.
func (c *call) loadHooks(repo repository, value string) {
	for _, folder := range gitconfig.Readings(slashed(c.variable("HOME")), value) {
		if !c.disk.holds(path.Clean(join(repo.top, folder))) {
			continue
		}
		for _, hook := range c.glob(repo.top, quoteGlob(folder)+"/*") {
			c.loadIfThere(repo.top, hook)
			c.hooked[repo.top] = true
		}
	}
}

// checkRemotes widens unless every remote that git may use is outside the workspace.
// One inside has hooks and config of its own. A name that is not set up is a path.
func (c *call) checkRemotes(repo repository, config gitConfig) {
	var remotes []word
	if len(c.operands) > 0 {
		remotes = append(remotes, c.operands[0])
	} else if branch, _ := repo.head(); !config.has("branch", branch, "remote") {
		remotes = append(remotes, literal("origin"))
	}
	var addresses []word
	for _, s := range config {
		switch s.key() {
		case "remote.*.url", "remote.*.pushurl":
			addresses = append(addresses, word{text: s.value, computed: s.quoted})
		case "branch.*.remote", "branch.*.pushremote", "remote.pushdefault":
			if s.value != "." {
				remotes = append(remotes, word{text: s.value, computed: s.quoted})
			}
		}
	}
	for _, remote := range remotes {
		if !remote.known() || !config.has("remote", remote.text, "url") {
			addresses = append(addresses, remote)
		}
	}
	for _, address := range addresses {
		if !c.isElsewhere(repo, address) {
			c.widen("a remote of git may be in the workspace, or in another place that agents write")
		}
	}
}

func (c *call) isElsewhere(repo repository, address word) bool {
	if among(address.text, "https://* http://*") {
		return true
	}
	before, after, hasColon := strings.Cut(address.text, ":")
	switch {
	case !address.known() || address.text == "" || strings.HasPrefix(address.text, "~"):
		return false
	case before == "file" && strings.HasPrefix(after, "///") && !strings.Contains(after, "%"):
		address.text = after[2:]
	case hasColon && !strings.Contains(before, "/"):
		// Any other scheme, like name::, names a helper program.
		return len(before) > 1 && !strings.HasPrefix(after, ":") && (among(before, "ssh git") || !strings.HasPrefix(after, "//"))
	}
	if c.forSandbox {
		return false // any checkout on this machine may be a worktree of the repository that the sandbox writes
	}
	for _, suffix := range []string{"", ".git", "/.git", ".git/.git"} {
		whole := join(repo.top, address.text+suffix)
		real, links := c.disk.resolve(whole)
		c.touch(relying, real) // for its hooks
		if len(links) > 0 || c.disk.holds(real) || c.leadsBack(real) || c.agentsWrite(whole) {
			return false
		}
	}
	return true
}
