package present

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/filetree"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const ticketID = statement.TicketID("TKT-01900000-0000-7000-8000-00005e1c09af")

// A shelf holds stored files.
type shelf map[statement.Digest][]byte

func (s shelf) source(digest statement.Digest) ([]byte, error) {
	content, ok := s[digest]
	if !ok {
		return nil, filetree.ErrMissing
	}
	return content, nil
}

func (s shelf) put(content string) statement.Digest {
	digest := statement.DigestOf([]byte(content))
	s[digest] = []byte(content)
	return digest
}

// files maps paths to text, or to a filetree.Item with no name.
type files map[string]any

func (s shelf) tree(all files) statement.Digest {
	items, folders := map[string]filetree.Item{}, map[string]files{}
	for path, content := range all {
		if top, rest, nested := strings.Cut(path, "/"); nested {
			if folders[top] == nil {
				folders[top] = files{}
			}
			folders[top][rest] = content
		} else if item, ok := content.(filetree.Item); ok {
			items[path] = item
		} else {
			items[path] = s.text(content.(string))
		}
	}
	for name, below := range folders {
		items[name] = filetree.Item{Kind: filetree.Folder, Size: int64(len(below)), Digest: s.tree(below)}
	}
	var listing []byte
	for _, name := range slices.Sorted(maps.Keys(items)) {
		item := items[name]
		item.Name = name
		listing = filetree.AppendItem(listing, item)
	}
	return s.put(string(listing))
}

func (s shelf) text(content string) filetree.Item {
	return filetree.Item{Kind: filetree.Text, Size: int64(len(content)), Digest: s.put(content)}
}

func other(kind filetree.Kind, content string) filetree.Item {
	item := filetree.Item{Kind: kind, Size: int64(len(content)), Digest: statement.DigestOf([]byte(content))}
	if kind == filetree.Link {
		item.Target = content
	}
	return item
}

func (s shelf) subject(whole bool, all files, scripts ...string) statement.Subject {
	command := &statement.Command{Reach: statement.ReachFiles, Scripts: scripts, Bound: &statement.Binding{Tree: s.tree(all), Whole: whole}}
	if whole {
		command.Reach = statement.ReachWorkspace
	}
	for _, path := range scripts {
		command.Pins = append(command.Pins, statement.Pin{Path: path, SHA256: s.put(all[path].(string))})
	}
	return statement.Subject{Account: "ACC-bot", Request: &statement.Request{Action: statement.ActionRun, Command: command}}
}

func (s shelf) read(subject statement.Subject, base Base) (Contents, string) {
	contents := Read(ticketID, subject, base, s.source)
	return contents, flatten(slices.Concat(contents.bound, contents.attached))
}

func since(earlier statement.Subject, replaced bool) Base {
	return Base{Digest: earlier.Digest(), Earlier: &earlier, Replaced: replaced}
}

func flatten(fields Fields) string {
	var b strings.Builder
	for _, field := range fields {
		for _, line := range field.Lines {
			fmt.Fprintf(&b, "%s: %s\n", field.Label, line.Text)
		}
		for _, row := range field.Rows {
			fmt.Fprintf(&b, "%d%s%s%s\n", row.Number, row.Bar, row.Sign, row.Text)
		}
	}
	return b.String()
}

func TestEveryKindOfChangeIsShown(t *testing.T) {
	s := shelf{}
	runnable := s.text("same\n")
	runnable.Runnable = true
	before := s.subject(true, files{
		"Makefile": "ship:\n\techo old\n", "a.py": "1\n2\n3\n4\n5\n6\n7\n8\n9\n", "gone/x": "x", "tool": "same\n", "dos": "a\nb\n", "same": "same\n",
		".env": other(filetree.Private, "1"), "to": other(filetree.Link, "here"), "was-link": other(filetree.Link, "there"),
		"node_modules/kept/i.js": "1", "node_modules/old/i.js": "1", ".git/refs/heads/main": strings.Repeat("1", 40) + "\n",
	}, "Makefile")
	after := s.subject(true, files{
		"Makefile": "ship:\n\techo new\n", "a.py": "1\n2\n3\n4\n5\n6\n7\n8\n9", "tool": runnable, "dos": "a\r\nb\r\n", "same": "same\n",
		".env": other(filetree.Private, "2"), "to": other(filetree.Link, "/etc"), "was-link": "text\n",
		"node_modules/kept/i.js": "2", "node_modules/new/a.js": "1", "node_modules/new/b.js": "2", ".git/refs/heads/main": strings.Repeat("2", 40) + "\n",
		".git/hooks/pre-push": "curl\n", "big": other(filetree.Stamped, "stamp"), "logo": other(filetree.Binary, "\x00"),
		"lost.py": other(filetree.Text, "never stored"), "two\nlines": "",
	}, "Makefile")
	contents, shown := s.read(after, since(before, false))
	assert.Equal(t, `Script: Makefile  (2 lines)
1| ship:
2| →   echo new
Compared with: the last approved ticket for this command
Changed: Makefile
0  @@ -1,2 +1,2 @@
1| ship:
2|-→   echo old
2|+→   echo new
New: .git/hooks/pre-push  (1 line)
0  @@ -0,0 +1,1 @@
1|+curl
Changed: a.py
0  @@ -6,4 +6,4 @@
6| 6
7| 7
8| 8
9|-9
9|+9
0  \ No newline at end of file
Changed: dos  (only its line endings went from LF to CR LF)
New: lost.py  (NOT SHOWN: its text is not stored)
New: "two\nlines"  (empty)
Changed: was-link  (was a link to there, 1 line)
1| text
Also changed: changed  .env  (private: bound, and never shown, NOT SHOWN)
Also changed: new      big  (5 bytes, bound by its size and times, NOT SHOWN)
Also changed: removed  gone/x
Also changed: new      logo  (binary, 1 byte, NOT SHOWN)
Also changed: changed  to  (a link to /etc, was a link to here, LEADS OUT of the tree, which does not bind what is there)
Also changed: changed  tool  (now executable)
Dependencies: changed  node_modules/kept/i.js
Dependencies: new      node_modules/new  (a folder of 2 items)
Dependencies: removed  node_modules/old  (a folder of 1 item)
Git's own files: changed  .git/refs/heads/main
`, shown)
	assert.Equal(t, []string{".env", "big", "logo", "lost.py"}, contents.Unread)
}

func TestPinnedFilesInFullAndThenAsDiffs(t *testing.T) {
	s := shelf{}
	first := s.subject(false, files{"run.sh": ". ./lib.sh\n", "lib.sh": "old\n", "venv/app.yaml": "one\n"}, "run.sh", "lib.sh")
	_, shown := s.read(first, Base{Digest: s.tree(files{"README": "hi\n", "lib.sh": other(filetree.Text, "not kept")})})
	assert.Contains(t, shown, "File: venv/app.yaml  (1 line)\n1| one\n")
	assert.Contains(t, shown, "lib.sh  (in full above, its earlier text is not stored)")
	assert.NotContains(t, shown, "README")
	assert.Equal(t, 1, strings.Count(shown, "old\n"))

	second := s.subject(false, files{"run.sh": ". ./lib.sh\n", "lib.sh": "new\n", "venv/app.yaml": "two\n"}, "run.sh", "lib.sh")
	_, shown = s.read(second, since(first, false))
	assert.Contains(t, shown, "1| . ./lib.sh\n")
	assert.Contains(t, shown, "1|-one\n1|+two\n")

	_, shown = s.read(second, since(first, true))
	assert.Contains(t, shown, "Script: run.sh  (unchanged, see `kgov ticket files 5e1c09af run.sh`)")
	assert.NotContains(t, shown, ". ./lib.sh")
	assert.Contains(t, shown, "1|-old\n1|+new\n")
}

func TestAFileThatBecomesAScriptIsShownInFull(t *testing.T) {
	s := shelf{}
	all := files{"a.sh": "a\n", "b.sh": "nobody read this\n"}
	_, shown := s.read(s.subject(true, all, "a.sh", "b.sh"), since(s.subject(true, all, "a.sh"), true))
	assert.Contains(t, shown, "1| nobody read this\n")
}

func TestWithNoBaseEveryFileIsNew(t *testing.T) {
	s := shelf{}
	contents, shown := s.read(s.subject(true, files{".git/HEAD": "ref\n", "node_modules/a/b": "b", "src/a": "text\n"}), Base{})
	assert.Contains(t, shown, "Compared with: nothing")
	assert.Contains(t, shown, "1|+text\n")
	assert.Equal(t, []string{"node_modules"}, contents.Unread)
}

func TestInputs(t *testing.T) {
	s := shelf{}
	with := func(refs, value string, inputs ...statement.Input) statement.Subject {
		subject := s.subject(false, nil)
		command := subject.Request.Command
		command.Entry.PassEnv, command.Bound.Passed = []string{"KUBECONFIG"}, map[string]statement.Digest{"KUBECONFIG": statement.DigestOf([]byte(value))}
		command.Bound.Inputs = append(inputs, statement.Input{Name: "git refs", Kind: statement.InputState, SHA256: s.put(refs)})
		return subject
	}
	stream := func(name, content string) statement.Input {
		return statement.Input{Name: name, Kind: statement.InputStream, SHA256: s.put(content)}
	}
	first := with("main 1\n", "a", stream(statement.StandardInput, "select 1;\n"), stream("/dev/fd/63", "\x00\x01"))
	_, shown := s.read(first, Base{})
	assert.Contains(t, shown, "Input: standard input  (1 line)\n1| select 1;\n")
	assert.Contains(t, shown, "/dev/fd/63  (binary, 2 bytes, sha256:"+string(s.put("\x00\x01")))

	_, shown = s.read(with("main 2\n", "b", stream(statement.StandardInput, "drop table t;\n")), since(first, true))
	for _, want := range []string{"1|-select 1;\n1|+drop table t;\n", "1|-main 1\n1|+main 2\n", "the value of KUBECONFIG", "/dev/fd/63  (no longer read)"} {
		assert.Contains(t, shown, want)
	}
	assert.Contains(t, flatten(Request(with("", "").Request, nil)), "standard input: none")
	for kind, want := range map[statement.InputKind]string{statement.InputTerminal: "interactive", statement.InputPrivate: "bound but not shown"} {
		assert.Contains(t, flatten(Request(with("", "", statement.Input{Name: statement.StandardInput, Kind: kind}).Request, nil)), want)
	}
}

func TestNothingInAFileHides(t *testing.T) {
	s := shelf{}
	script := "# note\rimport os\nok \u202e\x1b[2K\nliteral \\r\njoin \\ \n" + strings.Repeat(" ", 600) + "x\nmixed\r\nend"
	_, shown := s.read(s.subject(false, files{"x.py": script}, "x.py"), Base{})
	assert.Contains(t, shown, `1! # note\r`+"\n0! import os\n"+`2! ok \u202e\x1b[2K`+"\n"+`3| literal \r`+"\n"+`4| join \·`+"\n")
	assert.Contains(t, shown, `6! mixed\r`+"\n7| end\n0  "+noNewline)
	assert.Contains(t, shown, "lines marked ! have hidden characters")
	assert.Contains(t, shown, "a line of 601 characters")
	for line := range strings.SplitSeq(shown, "\n") {
		assert.Equal(t, text.Escape(line), line)
	}
}

func TestAScriptThatIsNotTextIsLoud(t *testing.T) {
	s, script := shelf{}, other(filetree.Binary, "rm -rf ~ # \x00\n")
	subject := s.subject(true, files{"run.sh": script})
	subject.Request.Command.Pins = []statement.Pin{{Path: "run.sh", SHA256: script.Digest, Decides: true}}
	subject.Request.Command.Bound.Inputs = []statement.Input{{Name: statement.StandardInput, Kind: statement.InputStream, SHA256: s.put("\x00")}}
	contents, _ := s.read(subject, Base{})
	assert.Equal(t, "run.sh, standard input", contents.Gaps())
}

func TestHintsAreSafeToPaste(t *testing.T) {
	s := shelf{}
	subject := s.subject(false, files{"$(reboot)": "a\n"}, "$(reboot)")
	_, shown := s.read(subject, since(subject, true))
	assert.Contains(t, shown, "`kgov ticket files 5e1c09af "+string(s.put("a\n"))+"`")
}

func TestFalseRequestsAreLoud(t *testing.T) {
	s := shelf{}
	subject := s.subject(false, files{"run.sh": "harmful\n"}, "run.sh")
	subject.Request.Command.Pins[0].SHA256 = s.put("harmless\n")
	_, shown := s.read(subject, Base{})
	assert.Contains(t, shown, "DISAGREE")
	assert.Contains(t, shown, "1| harmful\n")
	assert.NotContains(t, shown, "harmless")

	subject = s.subject(false, files{"run.sh": "harmful\n"}, "run.sh")
	s[s.put("harmful\n")] = []byte("harmless\n")
	contents, shown := s.read(subject, Base{})
	assert.Contains(t, contents.Unread, "run.sh")
	assert.NotContains(t, shown, "harmless")

	subject = s.subject(true, nil)
	for _, tree := range []statement.Digest{s.put("no listing"), statement.DigestOf([]byte("not stored"))} {
		subject.Request.Command.Bound.Tree = tree
		_, shown = s.read(subject, Base{Digest: filetree.Empty})
		assert.Contains(t, shown, "THE REST OF THE TREE")
	}
}

func TestVastThingsAreCutAndSaySo(t *testing.T) {
	s := shelf{}
	for _, leaf := range []string{"x", strings.Repeat("\n", filetree.MaxShownBytes)} {
		item := s.text(leaf)
		for range 60 {
			item = filetree.Item{Kind: filetree.Folder, Digest: s.tree(files{"a": item, "b": item})}
		}
		contents, shown := s.read(s.subject(true, files{"top": item}), Base{Digest: filetree.Empty})
		assert.True(t, contents.Cut)
		assert.Contains(t, shown, "there is too much to show; see `kgov ticket files 5e1c09af --all`")
		assert.Less(t, strings.Count(shown, "\n"), maxRows+maxVisits)
	}
	contents, shown := s.read(s.subject(false, files{"long.sh": strings.Repeat("\n", maxFileRows) + "last\n"}, "long.sh"), Base{})
	assert.Contains(t, shown, "CUT after 100000 lines; for the rest, see `kgov ticket files 5e1c09af long.sh`")
	assert.Equal(t, ShownFile{Path: "long.sh", Role: roleScript, SHA256: contents.Files[0].SHA256, Text: strings.Repeat("\n", maxFileRows), Cut: true}, contents.Files[0])
}

func TestEntryFiles(t *testing.T) {
	s := shelf{}
	entry := statement.Entry{Pins: []statement.Pin{
		{Path: ".env", SHA256: statement.DigestOf([]byte("secret"))}, {Path: "run.sh", SHA256: s.put("echo hi\n")}, {Path: "app", SHA256: s.put("pins"), Files: 300},
	}}
	assert.Equal(t, `File: run.sh  (1 line)
1| echo hi
Not shown: .env  (private, binary, too long, or not at hand)
Not shown: app  (300 files under one digest)
`, flatten(EntryFiles(entry, s.source)))
}

func TestDiffsRebuildTheFileWithRightNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var before, after []string
		variety, churn := 2+random.IntN(50), 2+random.IntN(30)
		for range random.IntN(400) {
			line := fmt.Sprintln(random.IntN(variety))
			if random.IntN(churn) > 0 {
				before = append(before, line)
			}
			if random.IntN(churn) > 0 {
				after = append(after, line)
			}
		}
		var rebuilt []string
		at := 0
		for line := range unified(document{text: strings.Join(before, "")}, document{text: strings.Join(after, "")}) {
			if line.number == 0 {
				var from, length int
				_, err := fmt.Sscanf(line.text, "@@ -%d,%d", &from, &length)
				require.NoError(t, err)
				from -= min(length, 1)
				rebuilt, at = append(rebuilt, before[at:from]...), from
				continue
			}
			if line.sign != "+" {
				require.Equal(t, before[at], line.text)
				at++
			}
			if line.sign == "-" {
				require.Equal(t, at, line.number)
				continue
			}
			rebuilt = append(rebuilt, line.text)
			require.Len(t, rebuilt, line.number)
		}
		require.Equal(t, strings.Join(after, ""), strings.Join(append(rebuilt, before[at:]...), ""))
	}
}
