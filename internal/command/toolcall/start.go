package toolcall

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/zqk-governance/kgov/pkg/statement"
)

// A Start is an allowed call whose end is not logged yet.
type Start struct {
	DB      string              `json:"db"`
	Record  uint64              `json:"record"`
	Account statement.AccountID `json:"account"`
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
	return os.WriteFile(path, content, 0o600)
}

// removeUnused leaves the file if a twin of the call has used it meanwhile.
func (f startFile) removeUnused() {
	file, made := <-f.ahead
	if !made {
		return
	}
	info, err := file.Stat()
	_ = file.Close()
	if err == nil && info.Size() == 0 {
		_ = os.Remove(file.Name())
	}
}

// TakeStart returns the start of a call that has ended, and forgets it. There is none
// for a call that was not logged.
func TakeStart(call Call) (start Start, found bool, err error) {
	path, err := startPath(call)
	if err != nil {
		return start, false, err
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(content) == 0 {
		return start, false, nil
	}
	if err == nil {
		err = os.Remove(path)
	}
	if err == nil {
		err = json.Unmarshal(content, &start)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return start, false, nil // a twin took it first
	}
	return start, err == nil, err
}
