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
		"unknown --file=HOME/config", "cd HOME; make", "python3 " + strings.Replace(home, u.home, "..", 1) + "/config",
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
	s.do(75, "kgov exec -- git status")
	s.do(0, "echo true > ~/main/.git/x.sh; echo sh ~/main/.git/x.sh > job.sh")
	assert.Contains(t, s.do(1, "kgov exec -- sh job.sh"), "a sandbox's own files")
}
