package postgres

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/state/shared"
	"github.com/zqk-governance/kgov/internal/text"
)

const (
	keyBytes        = 32
	maxKeyFileBytes = 1024

	copyKeyHint = "copy the key from the server that filled the database, where it is beside the store and ends in " + keySuffix +
		", or name it with --log-key; if no server has it, see \"The key\" in docs/postgres.md"
	keySuffix = ".log-key"
)

// A KeyFile is the path of the key that a log's servers share, and that the database never sees.
type KeyFile string

// KeyBeside returns where a store's server keeps the key, unless it is told of another place.
func KeyBeside(store string) KeyFile { return KeyFile(store + keySuffix) }

// Check says what is wrong with the file, if anything is.
func (f KeyFile) Check() error {
	_, err := f.read()
	return err
}

// read quotes nothing of the file in its errors.
func (f KeyFile) read() ([]byte, error) {
	name := text.Word(string(f))
	info, err := os.Stat(string(f))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(shared.ErrCannotJoin, copyKeyHint, "the servers of this database share a key, and there is none at %s", name)
	case err != nil:
		return nil, fault.As(shared.ErrCannotJoin, "", fault.Wrap(err, "reading the servers' key"))
	case !info.Mode().IsRegular():
		return nil, fault.New(shared.ErrCannotJoin, "name the key's own file", "the servers' key %s is not a plain file", name)
	case runtime.GOOS != "windows" && info.Mode().Perm()&0o027 != 0:
		return nil, fault.New(shared.ErrCannotJoin, "run `chmod 600 "+text.Argument(string(f))+"`, or mount it with mode 0400 or 0440", "the servers' key %s is open to other users", name)
	}
	content, err := text.ReadFile(string(f), maxKeyFileBytes)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, fault.As(shared.ErrCannotJoin, "let the server's user read it", fault.Wrap(err, "reading the servers' key"))
	}
	key, notBase64 := base64.StdEncoding.DecodeString(strings.TrimSpace(string(content)))
	if err != nil || notBase64 != nil || len(key) < keyBytes {
		return nil, fault.New(shared.ErrCannotJoin, "copy it again, whole; for an empty database, `openssl rand -base64 32` makes one",
			"the servers' key %s is not %d or more bytes in base64", name, keyBytes)
	}
	return key, nil
}

// create makes a key, unless there is one.
func (f KeyFile) create() error {
	if _, err := os.Lstat(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return nil // read says what is wrong with it
	}
	key := make([]byte, keyBytes)
	_, _ = rand.Read(key) // it never fails
	line := base64.StdEncoding.EncodeToString(key) + "\n"
	return fault.Wrap(atomicfile.Write(string(f), 0o600, atomicfile.Publish, atomicfile.Bytes([]byte(line))), "making the servers' key")
}
