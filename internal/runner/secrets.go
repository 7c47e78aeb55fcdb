package runner

import (
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	maxSecretsBytes = 1 << 20
	// maxValueBytes is well under what Linux takes for one variable.
	maxValueBytes = 64 << 10
)

// secrets has each entry's variables, by the entry's name.
type secrets map[string]map[string]string

// readSecrets reads a file that only this user can. No error quotes any of it.
func readSecrets(path string) (secrets, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fault.WithHint(fault.Wrap(err, "reading the secrets"), "make the file, with mode 0600; it may be empty")
	}
	if !info.Mode().IsRegular() || !atomicfile.Own(info) || info.Mode().Perm()&0o077 != 0 {
		return nil, fault.New(kernel.ErrRefused, "make the server's user its owner, and run `chmod 600 "+text.Argument(path)+"`",
			"%s must be a plain file that only the server's user can read or write", text.Word(path))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Wrap(err, "reading the secrets")
	}
	defer func() { _ = file.Close() }()
	saved, err := text.ReadAll(file, path, maxSecretsBytes)
	if err != nil {
		return nil, err
	}
	return parseSecrets(path, saved)
}

func parseSecrets(path string, saved []byte) (secrets, error) {
	file, err := yamlfile.Parse(path, saved)
	if err != nil {
		return nil, unquoted(path, err, "this is not one valid YAML document in UTF-8: look for a tab, a no-break space, or a value that starts with punctuation")
	}
	decoded, _ := text.Decode(saved) // Parse decoded it too
	typed, typedOnOneLine := string(decoded), oneLine(string(decoded))
	all := secrets{}
	// The file's own errors can quote it, so the first of ours is kept apart.
	var mistake error
	note := func(at yamlfile.Value, what string) {
		if mistake == nil && file.Err() == nil {
			mistake = yamlfile.At(path, at.Line(), fault.New(kernel.ErrMalformed, secretsHint, "%s", what))
		}
	}
	for entry, variables := range file.Top().Fields().All() {
		if statement.CheckEntryName(entry) != nil {
			note(variables, "the key is not the name of an entry")
		}
		all[entry] = map[string]string{}
		for name, node := range variables.Fields().All() {
			value := node.Text()
			switch {
			case statement.CheckVariable(name) != nil:
				note(node, "the key is not the name of a variable")
			case strings.TrimSpace(value) == "":
				note(node, "the value is empty")
			case len(value) > maxValueBytes || strings.ContainsRune(value, 0):
				note(node, "the value has a NUL, or is over 64 KiB")
			case node.Node.Style == 0 && (node.Node.LineComment != "" || node.Node.Anchor != ""):
				note(node, "the value has no quotes, so YAML would drop its # or & part")
			case node.Node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 && !strings.Contains(typed, value) &&
				strings.Contains(oneLine(value), " ") && strings.Contains(typedOnOneLine, oneLine(value)):
				note(node, "YAML would join the value's lines: write NAME: | and indent them under it")
			}
			all[entry][name] = value
		}
	}
	if mistake == nil && file.Err() != nil {
		mistake = unquoted(path, file.Err(), "a key is repeated, or a value is not of the kind that belongs here")
	}
	if mistake != nil {
		return nil, mistake
	}
	return all, nil
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

const secretsHint = "write each entry's name with a colon, and under it, indented with spaces, NAME: 'value', in those quotes"

// unquoted keeps only the line of an error, whose words may hold a value.
func unquoted(path string, err error, what string) error {
	line := 0
	if match := regexp.MustCompile(`^:(\d+):`).FindStringSubmatch(strings.TrimPrefix(err.Error(), path)); match != nil {
		line, _ = strconv.Atoi(match[1])
	}
	return yamlfile.At(path, line, fault.New(kernel.ErrMalformed, secretsHint, "%s", what))
}

// of returns the variables that an entry lists, and no other.
func (s secrets) of(entry statement.Entry) (map[string]string, error) {
	given := map[string]string{}
	for _, name := range entry.Secrets {
		value, ok := s[entry.Name][name]
		if !ok {
			return nil, fault.New(kernel.ErrRefused, "the server's operator adds it to the secrets file, which needs no restart",
				"the runner has no secret %s for the entry %s", name, entry.Name)
		}
		given[name] = value
	}
	return given, nil
}
