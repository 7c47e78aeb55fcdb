package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// commandsInLine is the length of a long shell line. Each of its commands is decided apart.
const commandsInLine = 20

// manyWords is as many arguments as the variant has, each a file's name.
func (f *fixture) manyWords() string {
	words := make([]string, f.arguments)
	for i := range words {
		words[i] = fmt.Sprintf("src/%d/f%d.go", i/20, i)
	}
	return strings.Join(words, " ")
}

func longLine(command string) string {
	commands := make([]string, commandsInLine)
	for i := range commands {
		commands[i] = command + " part-" + strconv.Itoa(i)
	}
	return strings.Join(commands, " && ")
}

// supplyForRuns makes the placeholders of commands, hooks and servers. The name is fresh.
func (f *fixture) supplyForRuns(k *kernel.Kernel, placeholder, name string) (string, error) {
	bash := func(event, line string) (string, error) {
		return f.hookPayload(event, "Bash", fmt.Sprintf(`{"command":%q}`, line), name)
	}
	switch placeholder {
	case "LINE":
		return longLine("true ad-hoc"), nil
	case "STARTED":
		decision, err := k.Authorize(f.ctx, f.requester, ownQuestion().request())
		return strconv.FormatUint(decision.Record, 10), mustAllow(decision, err)
	case "SCRIPT":
		ticket, err := f.scriptTicket(k, "in-place", name+" "+f.manyWords())
		return ticket.ID.Short(), err
	case "SNAPSHOT":
		ticket, err := f.scriptTicket(k, "snapshot", name)
		if err != nil {
			return "", err
		}
		return ticket.ID.Short(), hasStatus(statement.Approved)(k.Vote(f.ctx, f.approver, ticket, statement.Approve, ""))
	case "LASTING":
		ticket, err := openTicket(f.ctx, k, f.requester, name)
		return name, errors.Join(err, f.do(f.command(admin, "approved", "ticket", "approve", ticket.ID.Short(), "--lasting", "1h", "--yes")))
	case "UNPERMITTED":
		return f.fallbackTicket(k, name)
	case "CLIENT":
		f.hooked = false // every fixture shares the settings that an uninstall changes
		return "claude", f.installHook()
	case "READ":
		return f.hookPayload("PreToolUse", "Read", `{"file_path":"deploy.sh"}`, name)
	case "CALL":
		return bash("PreToolUse", "go test ./...")
	case "CALL_WITH_ARGS":
		return bash("PreToolUse", "gofmt -l "+f.manyWords())
	case "CALL_OF_LINE":
		return bash("PreToolUse", longLine("mkdir -p"))
	case "END":
		start := f.command(admin, "", "hook", "run", "claude")
		var err error
		start.stdin, err = bash("PreToolUse", "go test ./...")
		end, _ := bash("PostToolUse", "go test ./...")
		return end, errors.Join(err, f.do(start))
	case "LINKED":
		return f.linkedFolder(name)
	}
	return "", fmt.Errorf("there is no placeholder $%s", placeholder)
}

// do runs a command off the clock.
func (f *fixture) do(c command) error {
	_, _, err := f.run(c)
	return err
}

func (f *fixture) scriptTicket(k *kernel.Kernel, mode, args string) (kernel.Ticket, error) {
	ask := f.command(agent, "", strings.Fields("exec --run "+mode+" -- sh deploy.sh "+args)...)
	ask.exit = exitNeedsApproval
	if err := f.do(ask); err != nil {
		return kernel.Ticket{}, err
	}
	for newest, err := range k.Tickets(f.ctx, kernel.TicketFilter{}) {
		if err != nil {
			return kernel.Ticket{}, err
		}
		return k.Ticket(f.ctx, newest.ID)
	}
	return kernel.Ticket{}, errors.New("the script opened no ticket")
}

// fallbackTicket opens a ticket that no policy asked for, which a permit could therefore
// spare. The fallback is ask from then on.
func (f *fixture) fallbackTicket(k *kernel.Kernel, name string) (string, error) {
	if !f.asks {
		f.asks = true
		if err := f.do(f.command(admin, "applied", "config", "set", "fallback", "ask", "--yes")); err != nil {
			return "", err
		}
	}
	decision, err := k.Authorize(f.ctx, f.requester, kernel.Request{Action: useAction, Resource: name})
	return decision.Ticket.Short(), hasStatus(statement.Pending)(decision, err)
}

func (f *fixture) installHook() error {
	if f.hooked {
		return nil
	}
	f.hooked = true
	return f.do(f.command(admin, "the hook works", "hook", "install", "claude"))
}

func (f *fixture) hookPayload(event, tool, input, call string) (string, error) {
	const payload = `{"session_id":%q,"cwd":%q,"hook_event_name":%q,"tool_name":%q,"tool_input":%s,"tool_use_id":%q}`
	return fmt.Sprintf(payload, f.home, f.root, event, tool, input, call), f.installHook()
}

// linkedFolder returns a folder that reaches the fixture's store through a server.
func (f *fixture) linkedFolder(name string) (folder string, err error) {
	if f.server != nil {
		return f.linked, nil
	}
	if f.server, err = f.serve(); err != nil {
		return "", err
	}
	f.linked = f.file(name)
	if err := os.Mkdir(f.linked, 0o700); err != nil {
		return "", err
	}
	return f.linked, f.do(f.command(admin, project, "link", f.server.url(), "-C", f.linked))
}
