package zqk

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/text"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// The kinds of object that are read.
const (
	kindAccount  = "account"
	kindRole     = "role"
	kindPolicy   = "policy"
	kindKeystore = "keystore_entry"
)

const indexHint = "restore it, or move the index away to import the newest version of each object"

// readCurrent returns the current version of each object in a folder, by id.
func (r *reader) readCurrent(dir, kind string) ([]object, error) {
	versions, err := r.readVersions(dir, kind)
	if err != nil {
		return nil, err
	}
	indexPath := path.Join(dir, "."+kind+".index")
	index, err := r.readIndex(indexPath)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(index)) {
		if !slices.ContainsFunc(versions[id], func(o object) bool { return o.hash == index[id] }) {
			return nil, fault.New(statement.ErrMalformed, indexHint, "%s: %.200q is said to be in %.200s.yaml, and no such file holds that %s", indexPath, id, index[id], kind)
		}
	}
	var objects []object
	for _, id := range slices.Sorted(maps.Keys(versions)) {
		all := versions[id]
		hash, listed := index[id]
		if !listed && index != nil && kind == kindAccount {
			r.leaveOut("account "+id, all[0].path, "the index does not list it, so ZQK does not find it either; if it was imported before, it stays as it is here")
			continue
		}
		slices.SortStableFunc(all, newestFirst)
		chosen, why := all[0], "another file has a newer version"
		if listed {
			chosen, why = all[slices.IndexFunc(all, func(o object) bool { return o.hash == hash })], "the index names another version"
		}
		for _, other := range all {
			if other.path == chosen.path {
				continue
			}
			if !listed && newestFirst(chosen, other) == 0 && !chosen.importsSameAs(other) {
				return nil, fault.New(statement.ErrMalformed, "move one of them away",
					"%s and %s are different versions of %.200q, and neither an index nor updated_at says which is current", chosen.path, other.path, id)
			}
			r.leaveOut("a copy of "+id, other.path, why)
		}
		if chosen.edited && (kind == kindAccount || kind == kindRole) {
			r.Edited = append(r.Edited, chosen.path)
		}
		objects = append(objects, chosen)
	}
	return objects, nil
}

// readVersions reads every object file in a folder, and groups them by id.
func (r *reader) readVersions(dir, kind string) (map[string][]object, error) {
	entries, err := r.list(dir)
	if err != nil {
		return nil, err
	}
	versions := map[string][]object{}
	for _, entry := range entries {
		file := path.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if path.Ext(file) != ".yaml" {
			if file != AuditorKeyPath && file != auditorPrivatePath {
				r.leaveOut(file, file, "it is not an object's .yaml file")
			}
			continue
		}
		saved, err := r.read(file, maxObjectBytes)
		if err != nil {
			return nil, err
		}
		o, err := parseObject(file, kind, saved)
		if err != nil {
			return nil, err
		}
		if o.kind != kind {
			r.leaveOut(o.id, file, "its kind is "+text.Clip(o.kind, statement.MaxIDBytes)+", in the folder for "+kind)
			continue
		}
		versions[o.id] = append(versions[o.id], o)
	}
	return versions, nil
}

// readIndex returns the digest of each object's current file; nil if there is no index.
func (r *reader) readIndex(file string) (map[string]statement.Digest, error) {
	if !r.exists(file) {
		return nil, nil
	}
	content, err := r.read(file, maxIndexBytes)
	if err != nil {
		return nil, err
	}
	var index struct {
		Version  string                      `json:"version"`
		Mappings map[string]statement.Digest `json:"mappings"`
	}
	content, err = text.Decode(content)
	if err == nil {
		err = json.Unmarshal(content, &index)
	}
	if err != nil {
		return nil, fault.New(statement.ErrMalformed, indexHint, "%s: not a valid index: %v", file, err)
	}
	if index.Version != "1" {
		return nil, fault.New(statement.ErrMalformed, indexHint, `%s: the version is %.200q, and kgov reads "1"`, file, index.Version)
	}
	mappings := map[string]statement.Digest{}
	for id, hash := range index.Mappings {
		if hash.Check() != nil {
			return nil, fault.New(statement.ErrMalformed, indexHint, "%s: %.200q is not a file's SHA-256", file, hash)
		}
		mappings[id] = hash
	}
	return mappings, nil
}
