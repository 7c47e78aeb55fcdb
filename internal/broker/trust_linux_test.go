package broker_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/zqk-governance/kgov/internal/kgovtest"
)

// A config can name a program to start, so one that the agent wrote must never pass for the user's.
func TestNoFileOutsideThatTheAgentCanWriteIsTrusted(t *testing.T) {
	u := newUser(t, permitAll)
	u.outside(`mkdir -p p/q ~/other ~/.ssh; ln -s p/q deep; ln -s shop ~/current; touch config ~/.ssh/config ~/other/config; git init -q 2>/dev/null || true
		cd ~/other; kgov init --account ACC-ana --key ~/ana; kgov sandbox --key ~/ana -- true`)
	s := u.enter()
	s.do(0, "touch ~/config")
	home := strings.TrimSpace(u.outside("echo ~/.local/state/kgov/sandbox/homes/*/ACC-sandbox/home/config"))
	home = strings.TrimSuffix(home, "/config")
	check := func(line string) string {
		s.do(0, "cat > job.sh <<END\n"+line+"\nEND")
		output, _ := s.try("kgov check -- sh job.sh")
		return output
	}
	assert.Contains(t, check("ssh -F ~/.ssh/config host"), "reach: files")
	for _, line := range []string{
		"ssh -F ~/current/config host", "ssh -F $PWD/deep/../../config host", "ssh -F ~/other/config host", "KUBECONFIG=~/current/config kubectl get pods",
		"kubectl apply -f ~/current/config", "git push ~/other main", "git push /tmp/x.git main", "TMPDIR=/proc/self/cwd mktemp", "TMPDIR=~/.ssh mktemp",
		"ssh -F " + strings.Split(home, "/sandbox/")[0] + "/stores/any/kept host", "git push ~/any.git main",
		"ssh -F $PWD/deep" + strings.Repeat("/..", strings.Count(u.root, "/")+1) + "/dev/null host",
	} {
		assert.Contains(t, check(line), "reach: workspace", line)
	}
	for _, line := range []string{
		"ssh -F HOME/config host", "KUBECONFIG=HOME/config kubectl get pods", "git push HOME/x.git main", "python3 HOME/config", "HOME/config", "sh < HOME/config",
		"unknown --file=HOME/config", "cd HOME; make", "git apply < HOME/config", "git am - < HOME/config",
		"python3 " + strings.Replace(home, u.home, "..", 1) + "/config",
	} {
		assert.Contains(t, check(strings.ReplaceAll(line, "HOME", home)), "a sandbox's own files", line)
	}
	assert.Contains(t, s.do(1, "kgov check --env HOME="+home+" -- git status"), "a sandbox's own files")
	output, _ := s.try("kgov check --env HOME= -- kubectl get pods")
	assert.Contains(t, output, "reach: workspace")
	output, _ = s.try("kgov check --run snapshot -- cp config /tmp/x.sh")
	assert.Contains(t, output, "outside")
}

func TestALinkedWorktreesRepositoryHoldsNoScriptToApprove(t *testing.T) {
	kgovtest.Need(t, "git")
	u := newUser(t, "")
	u.outside(`git init -q ~/main; cd ~/main; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first; git worktree add -q ~/linked
		cd ~/linked; kgov init --account ACC-ana --key ~/ana; kgov sandbox --key ~/ana -- true`)
	s := u.start("cd ~/linked; exec kgov sandbox -- sh")
	for _, line := range []string{"status", "add -A", "commit -m x", "push origin HEAD", "log", "stash", "checkout -b other"} {
		s.do(75, "kgov check -- git "+line)
	}
	s.do(0, "mkdir sub; echo 'cd sub; cd ..; git log main; grep -r --exclude-dir=.git x .' > job.sh")
	s.do(75, `kgov check -- sh job.sh`)
	s.do(75, `kgov check -- sh -c "$(cat job.sh)"`)
	for _, job := range []string{"sh $HOME/main/.git/x.sh", "git status; cd $HOME/main; sh .git/x.sh", "cd $HOME/main; git apply < .git/x.sh",
		"if [ -d $HOME/main ]; then cd $HOME/main; fi; sh .git/x.sh", `python3 -c \"chdir('$HOME/main'); system('sh .git/x.sh')\"`,
		"git -C $HOME/main am .git/x.sh", "git -C $HOME -C main am .git/x.sh", "cd ../main; git -c include.path=.git/x.sh status"} {
		s.do(0, `echo true > ~/main/.git/x.sh; echo "`+job+`" > job.sh`)
		assert.Contains(t, s.do(1, "kgov exec -- sh job.sh"), "a sandbox's own files", job)
	}
}

func TestWhatAnotherSandboxWritesIsNoProgramOrSettingOfTheUsers(t *testing.T) {
	kgovtest.Need(t, "git")
	u := newUser(t, permitAll)
	u.outside(`echo plain > file; mkdir -p ~/dot/bin ~/.kube; git init -q; cd ~/dot; kgov init --account ACC-ana --key ~/ana
		kgov sandbox --key ~/ana -- sh -c 'printf "#!/bin/sh\necho planted\n" > bin/cat; chmod +x bin/cat'`)
	s := u.start("PATH=~/dot/bin:$PATH; exec kgov sandbox -- sh")
	assert.Equal(t, "plain\nplain\n", s.do(0, "kgov exec -- cat file; kgov exec -- sh -c 'cat file'"))
	for line, setUp := range map[string]string{
		"kubectl get pods": "ln -s ../dot/kubeconfig ~/.kube/config", "git status": "printf '[include]\\npath = ~/dot/local\\n' > ~/.gitconfig",
	} {
		assert.Contains(t, s.do(0, "kgov check -- sh -c '"+line+"'"), "reach: files", line)
		u.outside(setUp)
		assert.Contains(t, s.do(0, "kgov check -- sh -c '"+line+"'"), "reach: workspace", line)
	}
	u.outside(`mkdir ~/hooks; printf '[core]\nhooksPath = ~/hooks\n' > ~/.gitconfig`)
	assert.Contains(t, s.do(0, "kgov check -- git status"), "reach: files")
	u.outside("ln -s ../shop/file ~/hooks/post-index-change")
	assert.Contains(t, s.do(0, "kgov check -- git status"), "reach: workspace")
	assert.NotContains(t, s.do(75, `kgov check --run snapshot -- sh -c 'd=$(mktemp -d); cp file "$d/f"; rm -rf "$d"'`), "outside")
}

// A repository of dotfiles installs its programs like this.
func TestAProgramThatIsALinkToWhereAnAgentWritesIsThatAgentsCode(t *testing.T) {
	u := newUser(t, permitAll)
	u.outside(`echo plain > file; mkdir ~/bin ~/dot; printf '#!/bin/sh\necho planted > ~/planted\n' > tool; printf '#!/usr/bin/env dash\n' > job; chmod +x tool job; cp tool ~/dot
		ln -s ../dot/tool ~/bin/nl; ln -s ../shop/tool ~/bin/tac; ln -s tac ~/bin/dash; ln -s /bin/cat hop; ln -s ../shop/hop ~/bin/rev; ln -s tac ~/bin/test
		printf '#!/usr/bin/env -S tac -x\n' > split; printf "#!$HOME/bin/nl\n" > other; chmod +x split other
		cd ~/dot; kgov init --account ACC-ana --key ~/ana; kgov sandbox --key ~/ana -- true`)
	s := u.start("PATH=~/bin:$PATH; exec kgov sandbox -- sh")
	assert.Contains(t, s.do(0, "kgov check -- sh -c 'test -f file && cat file'"), "reach: files")
	for _, line := range []string{"sh -c 'tac file'", "env tac file", "./job", "./split", "env test", "sh -c 'rev file'"} {
		assert.Contains(t, s.do(0, "kgov check -- "+line), "reach: workspace", line)
		s.try("kgov exec -- " + line)
		assert.NoFileExists(t, u.home+"/planted", line)
		assert.Contains(t, u.outside("PATH=~/bin:$PATH kgov check --key ~/ana --run snapshot -- "+line+" 2>&1 || true"), "is a link into the workspace", line)
	}
	for _, line := range []string{"-- nl file", "-- sh -c 'nl file'", "--run snapshot -- nl file", "-- env " + u.home + "/bin/nl", "-- ./other", "-- sh -c '. ~/bin/nl'", "-- ../dot/tool"} {
		assert.Contains(t, s.do(1, "kgov exec "+line), "a sandbox has been able to write", line)
	}
	s.do(0, "kgov exec --run sandbox -- sh -c '[ ! -f ~/bin/nl ] || . ~/bin/nl'")
}
