package output

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/internal/yamlfile"
)

// toYAML encodes a value with the names and the order that it has in JSON.
func toYAML(value any) ([]byte, error) {
	asJSON, err := Marshal(value)
	if err != nil {
		return nil, err
	}
	node, err := yamlNode(jsontext.NewDecoder(bytes.NewReader(asJSON)))
	if err != nil {
		return nil, err
	}
	encoded, err := yamlfile.Encode(node)
	return text.YAML(encoded), err
}

func yamlNode(decoder *jsontext.Decoder) (*yaml.Node, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.SequenceNode}
	switch token.Kind() {
	case '"':
		return yamlfile.Text(token.String()), nil
	case '{':
		node.Kind = yaml.MappingNode
	case '[':
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: token.String()}, nil
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		child, err := yamlNode(decoder)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, child)
	}
	_, err = decoder.ReadToken()
	return node, err
}
