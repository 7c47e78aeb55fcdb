package server

import (
	"encoding"
	"maps"
	"reflect"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/zqk-governance/kgov/internal/remote"
	"github.com/zqk-governance/kgov/internal/remote/overhttp"
	"github.com/zqk-governance/kgov/pkg/graph"
)

type object = map[string]any

const apiDescription = "Every call is a POST of one JSON value. To log in, call challenge; sign the three lines SERVER, STORE and CHALLENGE, " +
	"each ended by a newline, with `ssh-keygen -Y sign -n kgov-login`; and call login. To write, call prepare, check the statement, " +
	"sign it with `ssh-keygen -Y sign -n kgov`, and call submit. A person reads everything, and an agent only its own affairs."

// openAPI describes the server's methods, from the same table that serves them.
func (s *Server) openAPI() []byte {
	s.described.Do(func() { s.description = s.describe() })
	return s.description
}

func (s *Server) describe() []byte {
	types, paths := schemas{}, object{}
	failure := types.of(reflect.TypeFor[remote.Failure]())
	methods := s.methodsFor(graph.Account{})
	maps.Copy(methods, s.open)
	for name, method := range methods {
		answer := func(description string, required ...string) object {
			return object{"description": description, "content": asJSON(object{
				"type": "object", "additionalProperties": false, "required": required,
				"properties": object{"result": types.of(method.Out), "error": failure},
			})}
		}
		operation := object{
			"operationId": name, "x-max-body-bytes": method.MaxBody,
			"requestBody": object{"required": true, "content": asJSON(types.of(method.In))},
			"responses":   object{"200": answer("The result."), "default": answer("An error.", "error")},
		}
		if _, open := s.open[name]; open {
			operation["security"] = []any{}
		} else if !remote.OnlyReads(name) {
			operation["parameters"] = []any{object{"$ref": "#/components/parameters/once"}}
		}
		paths[overhttp.Prefix+name] = object{"post": operation}
	}
	paths["/healthz"] = object{"get": object{"operationId": "health", "security": []any{}, "responses": object{
		"200": object{"description": "The store can be read."}, "503": object{"description": "It cannot, or the server is stopping."},
	}}}
	document, _ := json.Marshal(object{ // maps, slices and strings always encode
		"openapi": "3.1.0", "info": object{"title": "kgov", "version": "1", "description": apiDescription},
		"security": []any{object{"token": []any{}}}, "paths": paths,
		"components": object{
			"schemas": types, "securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"parameters": object{"once": object{
				"name": overhttp.OnceHeader, "in": "header", "schema": object{"type": "string"},
				"description": "A random value, kept for each retry of one call, which then gets the first answer if the server still has it.",
			}},
		},
	}, json.Deterministic(true), jsontext.WithIndent(" "))
	return append(document, '\n')
}

func asJSON(schema object) object { return object{overhttp.ContentType: object{"schema": schema}} }

// schemas are the JSON Schemas of structs, by name. A member that is left out has its zero value.
type schemas map[string]object

func (all schemas) of(t reflect.Type) object {
	switch {
	case t.Kind() == reflect.Pointer:
		return object{"anyOf": []any{all.of(t.Elem()), object{"type": "null"}}}
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[json.MarshalerTo]()):
		return object{"description": "A " + t.String() + ", which has a form of its own."}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	}
	switch t.Kind() {
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	case reflect.Interface:
		return object{}
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": all.of(t.Elem())}
	case reflect.Slice, reflect.Array:
		if t.Elem() == reflect.TypeFor[byte]() {
			return object{"type": []string{"string", "null"}, "contentEncoding": "base64"}
		}
		return object{"type": []string{"array", "null"}, "items": all.of(t.Elem())}
	case reflect.Struct:
		return all.ofStruct(t)
	}
	return object{"type": "integer"}
}

func (all schemas) ofStruct(t reflect.Type) object {
	// Page[example.com/kernel.Intent] becomes Page.kernel.Intent.
	name := strings.NewReplacer("[", ".", ",", ".", "]", "").Replace(regexp.MustCompile(`[\w./-]*/`).ReplaceAllString(t.String(), ""))
	properties := object{}
	schema := object{"type": "object", "additionalProperties": false, "properties": properties}
	if t.Name() == "" {
		all.addMembers(properties, t)
		return schema
	}
	if all[name] == nil {
		all[name] = schema
		all.addMembers(properties, t)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (all schemas) addMembers(properties object, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			inner, embedded := object{}, field.Type
			if embedded.Kind() == reflect.Pointer {
				embedded = embedded.Elem()
			}
			all.addMembers(inner, embedded)
			maps.Copy(inner, properties) // the outer struct's own members win
			maps.Copy(properties, inner)
		case name == "-" || !field.IsExported():
		case name == "":
			properties[field.Name] = all.of(field.Type)
		default:
			properties[name] = all.of(field.Type)
		}
	}
}
