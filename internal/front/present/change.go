package present

import (
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/kernel"
	"github.com/zqk-governance/kgov/pkg/statement"
	"github.com/zqk-governance/kgov/pkg/validation"
)

// Changes describes every field of every change, with no store to compare to.
func Changes(changes []statement.Change) (f Fields) {
	lines := make([]Line, 0, len(changes))
	for _, c := range changes {
		lines = append(lines, Line{c.Summary(), Strong})
		for _, detail := range details(c) {
			lines = append(lines, Line{Text: "  " + detail})
		}
	}
	f.AddLines("Changes", lines)
	return f
}

func details(c statement.Change) (lines []string) {
	if c.Name != "" && c.Op != statement.SetSetting {
		lines = append(lines, "name: "+text.Line(c.Name))
	}
	if c.Key != "" {
		lines = append(lines, text.Line(c.Key))
		key, err := validation.ParseKeyLine(c.Key)
		if err == nil {
			lines = append(lines, string(validation.Fingerprint(key)))
		}
	}
	if !c.Expires.IsZero() && c.Op != statement.GrantRole { // whose summary has it
		lines = append(lines, "expires "+Time(c.Expires))
	}
	if c.EntriesOnly {
		lines = append(lines, "signs tray entries only")
	}
	if c.Cedar != "" {
		lines = append(lines, text.Lines(c.Cedar)...)
	}
	if c.Entry != nil {
		for _, field := range Entry(*c.Entry) {
			for _, line := range field.Lines {
				lines = append(lines, field.Label+": "+line.Text)
			}
			for _, row := range field.Rows {
				lines = append(lines, "  "+string(row.Bar)+" "+row.Text)
			}
		}
	}
	return lines
}

// Plan describes a change set as a diff against the store, then what follows.
func Plan(plan kernel.Plan, changes []statement.Change) Fields {
	f := diffs(plan.Diffs, changes)
	f.Add("Consequences", Warning, plan.Consequences...)
	return f
}

// diffs shows a policy as a file, with its own line numbers. Other nodes have none.
func diffs(all []kernel.Diff, changes []statement.Change) Fields {
	// A diff has only the digest of an adopted entry, which nobody can judge.
	f := Changes(slices.DeleteFunc(slices.Clone(changes), func(c statement.Change) bool { return c.Op != statement.AdoptEntry }))
	var lines []Line
	var policies Fields
	for _, diff := range all {
		name := Line{string(diff.Node), Strong}
		if diff.Node.Type() == "policy" {
			policies = append(policies, Field{Label: "Diff", Lines: []Line{name}, Rows: policyRows(diff.Before, diff.After), Bulky: true, Language: "cedar"})
		} else {
			lines = append(append(lines, name), diffLines(diff.Before, diff.After)...)
		}
	}
	if len(all) == 0 {
		lines = []Line{{Text: "none: all of it is true already"}}
	}
	f.AddLines("Diff", lines)
	return append(f, policies...)
}

// policyRows shows all of a policy, since a changed line means little without its rule.
// A line has its number in the new text, unless it is removed.
func policyRows(before, after []string) (rows []Row) {
	old, next := 0, 0
	for _, line := range diffLines(before, after) {
		row := Row{Bar: AsWritten, Sign: line.Text[:1], Line: Line{line.Text[2:], line.Tone}}
		if line.Tone != Added {
			old++
			row.Number = old
		}
		if line.Tone != Removed {
			next++
			row.Number = next
		}
		rows = append(rows, row)
	}
	return rows
}

// diffLines shows every line. If the two look alike, all shows as changed: they differ in what is not shown.
func diffLines(before, after []string) (lines []Line) {
	show := func(sign string, tone Tone, texts []string) {
		for _, line := range texts {
			lines = append(lines, Line{sign + " " + line, tone})
		}
	}
	edits := []lcs.Diff{{End: len(before), ReplEnd: len(after)}}
	if len(before) > 0 && len(after) > 0 && !slices.Equal(before, after) {
		edits = editsBetween(before, after)
	}
	shown := 0
	for _, edit := range edits {
		show(" ", Plain, before[shown:edit.Start])
		show("-", Removed, before[edit.Start:edit.End])
		show("+", Added, after[edit.ReplStart:edit.ReplEnd])
		shown = edit.End
	}
	show(" ", Plain, before[shown:])
	return lines
}
