package toolcall

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Start is an allowed call whose end is not logged yet.
type Start struct {
	DB       string              `json:"db"`
	Record   uint64              `json:"record"`
	RecordID string              `json:"record_id"`
	Account  statement.AccountID `json:"account"`
}

func startPath(call Call) (string, error) {
	folder, err := sessionFolder(call)
	return filepath.Join(folder, shortDigest(call.ID)), err
}

// A startFile is where a call's Start goes, if the call is logged and allowed.
type startFile struct {
	call Call
	// ahead yields the file once, if it was made ahead.
	ahead chan *os.File
}

// expectStart makes an empty file while the call is decided, since that can take as long as
// a sync. A read is seldom logged, and gets none.
func expectStart(call Call) startFile {
	f := startFile{call, make(chan *os.File, 1)}
	path, err := startPath(call)
	if _, isRead := call.Does.(Read); isRead || err != nil {
		close(f.ahead)
		return f
	}
	go func() {
		defer close(f.ahead)
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			f.ahead <- file
		}
	}()
	return f
}

// keep does not sync: a crash that loses the file has also ended the call.
func (f startFile) keep(start Start) error {
	content, err := json.Marshal(start)
	if err != nil {
		return err
	}
	if file, made := <-f.ahead; made {
		_, err := file.Write(content)
		return errors.Join(err, file.Close())
	}
	path, err := startPath(f.call)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Some clients give a call no id, and its twin may have the plain name.
	return os.WriteFile(path+"-"+start.RecordID, content, 0o600)
}

func (f startFile) removeUnused() {
	if file, made := <-f.ahead; made {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}
}

// TakeStart returns the start of a call that has ended, and forgets it. There is none for a call
// that was not logged. Of twins it takes the newest, since the client may never have run an older one.
func TakeStart(call Call) (_ Start, found bool, _ error) {
	path, err := startPath(call)
	if err != nil {
		return Start{}, false, err
	}
	twins, err := readStarts(path)
	if err != nil {
		return Start{}, false, err
	}
	for _, name := range slices.SortedFunc(maps.Keys(twins), func(a, b string) int { return cmp.Compare(twins[b].Record, twins[a].Record) }) {
		if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) { // or else a twin took it first
			return twins[name], err == nil, err
		}
	}
	return Start{}, false, nil
}

// readStarts returns those whose files' paths begin with a call's.
func readStarts(path string) (map[string]Start, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	starts := map[string]Start{}
	for _, entry := range entries {
		name := filepath.Join(filepath.Dir(path), entry.Name())
		if !strings.HasPrefix(name, path) {
			continue
		}
		content, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
			continue
		}
		var start Start
		if err := cmp.Or(err, json.Unmarshal(content, &start)); err != nil {
			return nil, fault.Combine(err, os.Remove(name))
		}
		starts[name] = start
	}
	return starts, err
}
