// Package output prints results and listings: as tables for people, or as JSON or
// YAML for programs.
package output

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/zqk-governance/kgov/internal/front/cli/terminal"
	"github.com/zqk-governance/kgov/internal/text"
)

// Output prints a command's results at a terminal, in the format asked for.
type Output struct {
	*terminal.Terminal
	// Format is --format: table, json, yaml, or one of the command's own.
	Format string
}

// Structured reports whether results are for a program.
func (o *Output) Structured() bool { return o.Format == "json" || o.Format == "yaml" }

// Marshal encodes a value as JSON in which no character is hidden.
func Marshal(value any, options ...json.Options) ([]byte, error) {
	encoded, err := json.Marshal(value, append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))...)
	return text.JSON(encoded), err
}

// Emit prints a result: the value for programs, or by forPeople.
func (o *Output) Emit(value any, forPeople func()) error {
	if !o.Structured() {
		if forPeople != nil {
			forPeople()
		}
		return nil
	}
	if o.Format == "yaml" {
		encoded, err := toYAML(value)
		o.Out.Raw(string(encoded))
		return err
	}
	encoded, err := Marshal(value, jsontext.WithIndent("  "))
	o.Out.Raw(string(encoded) + "\n")
	return err
}
