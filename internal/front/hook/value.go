package hook

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A value is JSON whose shape is not known. What it lacks reads as empty.
type value jsontext.Value

// decode lets half a surrogate pair through as U+FFFD, as the clients do. They cut long
// texts anywhere.
func decode(encoded []byte, into any) error {
	return json.Unmarshal(encoded, into, jsontext.AllowInvalidUTF8(true))
}

func (v *value) UnmarshalJSON(encoded []byte) error {
	*v = slices.Clone(encoded)
	return nil
}

func (v value) kind() jsontext.Kind { return jsontext.Value(v).Kind() }

func (v value) present() bool { return len(v) > 0 && v.kind() != 'n' }

// number returns zero for anything else.
func (v value) number() float64 {
	n, _ := strconv.ParseFloat(string(v), 64)
	return n
}

func (v value) text() (text string) {
	_ = decode(v, &text)
	return text
}

// members returns nil for all but a sound object. Of a name that is there twice, a client
// would go by the last, and decoding stops after the first.
func (v value) members() (members map[string]value) {
	if decode(v, &members) != nil {
		return nil
	}
	return members
}

func (v value) member(name string) value { return v.members()[name] }

// readable is the same for values that differ only in spacing, escapes or the order of members.
func (v value) readable() []byte {
	formatted := jsontext.Value(slices.Clone(v))
	// The value was parsed as a part of its payload, so this cannot fail.
	_ = formatted.Format(jsontext.AllowInvalidUTF8(true), jsontext.ReorderRawObjects(true), jsontext.WithIndent("  "))
	return append(formatted, '\n')
}

// after returns what follows a prefix, or "" if the text starts otherwise.
func after(text, prefix string) string {
	if rest, found := strings.CutPrefix(text, prefix); found {
		return rest
	}
	return ""
}

func lastLine(text string) string { return text[strings.LastIndexByte(text, '\n')+1:] }
