// Package govfile is governance as code: the file that says who and what a
// store should hold, and the file of decisions that it is expected to give.
package govfile

import (
	"errors"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/rules/policy"
	"github.com/zqk-governance/kgov/internal/yamlfile"
	"github.com/zqk-governance/kgov/pkg/graph"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// MaxBytes bounds a governance file.
const MaxBytes = 48 << 20

// A File is a governance file that has been read and checked.
type File struct {
	name     string
	settings []item
	accounts []account
	policies []item
	revoked  []item
}

// An item is one change, and the line that asks for it.
type item struct {
	statement.Change
	line int
	// textLine is the line on which a policy's text starts, if its lines are
	// those of the file.
	textLine int
}

type account struct {
	item
	// named, status and roles are set only if the file states them.
	named  bool
	status graph.AccountStatus
	roles  *[]item
	keys   []key
}

type key struct {
	item
	fingerprint statement.Fingerprint
}

// Parse reads a governance file.
func Parse(name string, saved []byte) (*File, error) {
	document, err := yamlfile.Parse(name, saved)
	if err != nil {
		return nil, err
	}
	f := &File{name: name}
	var scratch graph.Settings
	keys := []string{"accounts", "policies", "revoked_entries"}
	for _, setting := range scratch.List() {
		keys = append(keys, setting.Name)
	}
	if !document.Top().Present() {
		document.Top().Failf("`kgov dump` writes a file to start from", "the file is empty")
	}
	top := document.Top().Fields(keys...)
	for _, setting := range scratch.List() {
		if value := top.Get(setting.Name); value.Node != nil {
			change := statement.Change{Op: statement.SetSetting, Name: setting.Name, Value: settingText(setting, value)}
			_, err := scratch.Set(change.Name, change.Value)
			value.Check(err)
			f.settings = append(f.settings, item{Change: change, line: value.Line()})
		}
	}
	seen := firstLines{}
	for _, value := range top.Get("accounts").List() {
		f.accounts = append(f.accounts, readAccount(value, seen))
	}
	for _, value := range top.Get("policies").List() {
		fields := value.Fields("id", "cedar")
		cedar := fields.Need("cedar")
		p := item{line: cedar.Line(), Change: statement.Change{Op: statement.PutPolicy, Policy: statement.PolicyID(fields.Need("id").Text()), Cedar: cedar.Text()}}
		if cedar.Node != nil && cedar.Node.Style == yaml.LiteralStyle {
			p.textLine = p.line + 1
		}
		if swallows(cedar) {
			cedar.Failf("write `cedar: |`, and indent the policy under it", "YAML joins these lines, so a // comment would swallow those that follow it")
		}
		value.Check(p.Check())
		seen.note(value, string(p.Policy))
		f.policies = append(f.policies, p)
	}
	for _, value := range top.Get("revoked_entries").List() {
		fields := value.Fields("digest", "name")
		entry := statement.Change{Op: statement.RevokeEntry, Digest: statement.Digest(fields.Need("digest").Text()), Name: fields.Get("name").Text()}
		value.Check(entry.Check())
		f.revoked = append(f.revoked, item{Change: entry, line: value.Line()})
	}
	return f, document.Err()
}

// firstLines finds what a file names twice, in whatever letter case.
type firstLines map[string]int

func (seen firstLines) note(value yamlfile.Value, id string) {
	if first, repeated := seen[strings.ToLower(id)]; repeated {
		value.Failf("keep one of them", "%s is on line %d too", id, first)
	}
	seen[strings.ToLower(id)] = value.Line()
}

func readAccount(value yamlfile.Value, seen firstLines) account {
	fields := value.Fields("id", "kind", "name", "status", "roles", "keys")
	a := account{named: fields.Get("name").Node != nil, status: graph.AccountStatus(word(fields.Get("status")))}
	a.line, a.Change = value.Line(), statement.Change{
		Op: statement.PutAccount, Account: statement.AccountID(fields.Need("id").Text()),
		Kind: statement.AccountKind(word(fields.Need("kind"))), Name: fields.Get("name").Text(),
	}
	fields.Get("kind").Check(a.Kind.Check())
	value.Check(a.Check())
	seen.note(value, string(a.Account))
	if a.status != "" && a.status != graph.Active && a.status != graph.Suspended {
		fields.Get("status").Failf("use active or suspended", "%q is not a status", string(a.status))
	}
	if roles := fields.Get("roles"); roles.Node != nil && !roles.Present() {
		roles.Failf("write [] for none, or leave the key out to keep the account's roles", "roles has no value")
	} else if roles.Node != nil {
		a.roles = new(readRoles(fields.Get("roles"), a.Account))
	}
	for _, value := range fields.Get("keys").List() {
		k := readKey(value, a.Account)
		seen.note(value, string(k.fingerprint))
		a.keys = append(a.keys, k)
	}
	return a
}

// readRoles reads a list of roles, each alone or with its end.
func readRoles(list yamlfile.Value, holder statement.AccountID) (grants []item) {
	ends := map[string]time.Time{}
	for _, value := range list.List() {
		grant := item{line: value.Line(), Change: statement.Change{Op: statement.GrantRole, Account: holder}}
		if value.IsMap() {
			fields := value.Fields("role", "until")
			grant.Expires, value = readTime(fields.Get("until")), fields.Need("role")
		}
		grant.Role = word(value)
		value.Check(statement.CheckRole(grant.Role))
		if end, repeated := ends[grant.Role]; repeated && !end.Equal(grant.Expires) {
			value.Failf("keep one of them", "the role %s is listed twice, with different ends", grant.Role)
		}
		ends[grant.Role] = grant.Expires
		grants = append(grants, grant)
	}
	return grants
}

// readTime returns the zero time for a key that is left out.
func readTime(value yamlfile.Value) time.Time {
	if value.Node == nil {
		return time.Time{}
	}
	moment, err := calendar.ParseTime(value.Text())
	if err == nil && moment.IsZero() {
		err = errors.New("that time has long passed")
	}
	value.Check(err)
	return moment
}

// readKey reads a public key, alone or with its terms.
func readKey(value yamlfile.Value, owner statement.AccountID) (k key) {
	k.line, k.Change = value.Line(), statement.Change{Op: statement.AddKey, Account: owner}
	if value.IsMap() {
		fields := value.Fields("key", "expires", "entries_only")
		k.Expires = readTime(fields.Get("expires"))
		k.EntriesOnly, value = fields.Get("entries_only").Bool(), fields.Need("key")
	}
	keys, err := validation.ParsePublicKeys([]byte(value.Text()))
	if value.Check(err); len(keys) != 1 {
		value.Failf("give each key its own item", "expected one key, and found %d", len(keys))
		return k
	}
	k.Key, k.fingerprint = keys[0].String(), validation.Fingerprint(keys[0])
	return k
}

// Policy returns a file that holds one policy, whose text is a file of its own.
func Policy(name string, id statement.PolicyID, cedar []byte) *File {
	return &File{name: name, policies: []item{{Change: statement.Change{Op: statement.PutPolicy, Policy: id, Cedar: string(cedar)}, textLine: 1}}}
}

// locate places the kernel's error about one change in the file.
func (f *File) locate(items []item, err error) error {
	var failed *statement.ChangeError
	if !errors.As(err, &failed) || failed.Index >= len(items) {
		return err
	}
	at := items[failed.Index]
	var inText *policy.LineError
	if errors.As(err, &inText) && at.textLine > 0 {
		return yamlfile.At(f.name, at.textLine+inText.Line-1, fault.Wrapf(inText.Err, "policy %s", at.Policy))
	}
	return yamlfile.At(f.name, at.line, err)
}

// word reads one of the names that have only lower case, so that case means nothing in it.
func word(value yamlfile.Value) string {
	// Not strings.ToLower, which would make the Kelvin sign a k.
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, strings.TrimSpace(value.Text()))
}

// settingText takes a list as YAML writes one, or as `kgov config set` does.
func settingText(setting graph.Setting, value yamlfile.Value) string {
	switch {
	case !setting.IsList:
		return word(value)
	case !value.Present():
		// It may mean "the default" as well as "none", and none would expose private files.
		value.Failf("write [] for none, or leave the key out to keep the setting", "%s has no value", setting.Name)
	case value.Node.Kind == yaml.SequenceNode:
		for _, item := range value.List() {
			if strings.Contains(item.Text(), ",") {
				item.Failf("give each its own item; in a pattern, ? matches a comma", "the item %q of %s has a comma", item.Text(), setting.Name)
			}
		}
		return strings.Join(value.Texts(), ",")
	}
	return value.Text()
}
