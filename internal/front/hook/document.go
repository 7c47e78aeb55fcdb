package hook

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/workspace"
)

const (
	byteOrderMark    = "\ufeff"
	maxSettingsBytes = 16 << 20
	spaces           = " \t\r\n"
)

// A document is a JSON file of the user's. An edit keeps every byte that it is not about.
type document struct {
	path  string
	saved []byte
	// mark is its byte-order mark, if it has one.
	mark string
	root hujson.Value
	// newline and indent are as the file has them. Both are empty if it is on one line.
	newline, indent string
}

// readDocument takes a file that is missing or blank for an empty object.
func readDocument(path string) (*document, error) {
	saved, err := readSettings(path)
	if err != nil {
		return nil, err
	}
	return parseDocument(path, saved)
}

func readSettings(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return text.ReadAll(file, path, maxSettingsBytes)
}

func parseDocument(path string, saved []byte) (d *document, err error) {
	d = &document{path: path, saved: saved, newline: "\n", indent: "  "}
	content, marked := bytes.CutPrefix(saved, []byte(byteOrderMark))
	if marked {
		d.mark = byteOrderMark
	}
	if bytes.IndexByte(content, 0) >= 0 {
		return nil, d.refuse("save it as UTF-8", errors.New("it is not UTF-8"))
	}
	if len(bytes.Trim(content, spaces)) == 0 {
		content = []byte("{}\n")
	}
	d.root, err = hujson.Parse(slices.Clone(content))
	if err != nil {
		return nil, d.refuse("correct it", errors.New(strings.TrimPrefix(err.Error(), "hujson: ")))
	}
	// This finds a name that is used twice, of which clients differ on which counts.
	var members map[string]value
	err = decode(standard(d.root), &members)
	top, isObject := d.root.Value.(*hujson.Object)
	if !isObject {
		err = errors.New("it is not a JSON object")
	}
	if err != nil {
		return nil, d.refuse("correct it", err)
	}
	if bytes.Contains(content, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	if len(top.Members) > 0 {
		before := string(top.Members[0].Name.BeforeExtra)
		last := lastLine(before)
		d.indent = last[:len(last)-len(strings.TrimLeft(last, " \t"))]
		if last == before {
			d.newline, d.indent = "", ""
		}
	}
	return d, nil
}

func (d *document) refuse(hint string, cause error) error {
	return fault.WithHint(fault.Wrapf(cause, "%s was left as it is", text.Word(d.path)), hint+", and try again")
}

// standard returns a value as plain JSON with no spaces.
func standard(v hujson.Value) []byte {
	v = v.Clone()
	v.Minimize()
	return v.Pack()
}

// build returns a value as it is written at some depth in the document.
func (d *document) build(content any, depth int) hujson.Value {
	var options []json.Options
	if d.newline != "" {
		options = append(options, jsontext.WithIndent(d.indent), jsontext.WithIndentPrefix(strings.Repeat(d.indent, depth)))
	}
	// The content is kgov's own, of types that always encode.
	encoded, _ := json.Marshal(content, append(options, jsontext.AllowInvalidUTF8(true))...)
	built, _ := hujson.Parse(bytes.ReplaceAll(encoded, []byte("\n"), []byte(d.newline)))
	return built
}

// open returns what goes before a new last item at some depth, given what stood before
// the closing bracket. A comment there stays with the item that it follows.
func (d *document) open(closing *hujson.Extra, depth int) hujson.Extra {
	comments := strings.TrimRight(string(*closing), spaces)
	newline := d.newline
	if newline == "" && strings.Contains(comments, "//") {
		newline = "\n"
	}
	*closing = (*closing)[len(comments):]
	if len(*closing) == 0 {
		*closing = hujson.Extra(d.newline + strings.Repeat(d.indent, depth-1))
	}
	return hujson.Extra(comments + newline + strings.Repeat(d.indent, depth))
}

// member returns the value of an object's member, which is at some depth. If there is
// none, it is added with the given content.
func (d *document) member(object *hujson.Object, name string, content any, depth int) *hujson.Value {
	i := indexOf(object, name)
	if i < 0 {
		i = len(object.Members)
		added := hujson.ObjectMember{Name: hujson.Value{Value: hujson.String(name)}, Value: d.build(content, depth)}
		added.Name.BeforeExtra = d.open(&object.AfterExtra, depth)
		if d.newline != "" {
			added.Value.BeforeExtra = hujson.Extra(" ")
		}
		object.Members = append(object.Members, added)
	}
	return &object.Members[i].Value
}

func indexOf(object *hujson.Object, name string) int {
	return slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return value(standard(m.Name)).text() == name })
}

func (d *document) appendTo(array *hujson.Array, content any, depth int) {
	added := d.build(content, depth)
	added.BeforeExtra = d.open(&array.AfterExtra, depth)
	array.Elements = append(array.Elements, added)
}

// keepComments moves the comments that stood before a removed item to what follows it.
func keepComments(removed hujson.Extra, following *hujson.Extra) {
	comments := strings.TrimRight(string(removed), spaces)
	if strings.Contains(lastLine(comments), "//") && !bytes.HasPrefix(bytes.TrimLeft(*following, " \t\r"), []byte("\n")) {
		comments += "\n"
	}
	*following = slices.Concat(hujson.Extra(comments), *following)
}

func removeElement(array *hujson.Array, i int) {
	following := &array.AfterExtra
	if i+1 < len(array.Elements) {
		following = &array.Elements[i+1].BeforeExtra
	} else if i > 0 && array.Elements[i].AfterExtra == nil { // anything after the last value would bring a comma
		keepComments(array.Elements[i-1].AfterExtra, &array.Elements[i].BeforeExtra)
		array.Elements[i-1].AfterExtra = nil
	}
	keepComments(array.Elements[i].BeforeExtra, following)
	array.Elements = slices.Delete(array.Elements, i, i+1)
}

func removeMember(object *hujson.Object, i int) {
	following := &object.AfterExtra
	if i+1 < len(object.Members) {
		following = &object.Members[i+1].Name.BeforeExtra
	} else if i > 0 && object.Members[i].Value.AfterExtra == nil { // as for an element
		keepComments(object.Members[i-1].Value.AfterExtra, &object.Members[i].Name.BeforeExtra)
		object.Members[i-1].Value.AfterExtra = nil
	}
	keepComments(object.Members[i].Name.BeforeExtra, following)
	object.Members = slices.Delete(object.Members, i, i+1)
}

// isBare reports whether a value is an empty object or array, with no comment in it.
func isBare(v hujson.Value) bool {
	return strings.Trim(string(v.Pack()), spaces+"{}[]") == "" && len(standard(v)) == 2
}

func (d *document) content() []byte { return append([]byte(d.mark), d.root.Pack()...) }

// save writes through a link, so that a file in a dotfiles repository stays there.
func (d *document) save() error {
	target := workspace.Resolve(d.path)
	if info, err := os.Stat(target); err == nil && info.Mode().Perm()&0o200 == 0 {
		return d.refuse("make it writable", errors.New("it is read-only"))
	}
	now, err := readSettings(d.path)
	if err == nil && !bytes.Equal(now, d.saved) {
		return d.refuse("close whatever is writing it", errors.New("it changed while it was being edited"))
	}
	if err == nil {
		err = atomicfile.MkdirAll(filepath.Dir(target))
	}
	if err == nil {
		err = atomicfile.Write(target, 0o600, atomicfile.Replace, atomicfile.Bytes(d.content()))
	}
	return fault.Wrapf(err, "writing %s", text.Word(d.path))
}
