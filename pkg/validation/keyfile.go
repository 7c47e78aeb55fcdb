package validation

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/zqk-governance/kgov/internal/atomicfile"
	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/internal/remedy"
	"github.com/zqk-governance/kgov/internal/text"
)

// A Protection says what stands between a key file and a signature.
type Protection int

// The protections.
const (
	Unprotected  Protection = iota // whoever reads the file can sign
	InAgent                        // whoever reaches ssh-agent can sign
	ByPassphrase                   // a person types
	ByTouch                        // a person touches a hardware token
)

// NeedsPerson reports whether no signature can be made with nobody present.
func (p Protection) NeedsPerson() bool { return p >= ByPassphrase }

// A KeyFile is an ssh.Signer backed by a file. It asks for the passphrase
// only when it first signs, and is safe for concurrent use.
type KeyFile struct {
	Path       string
	Public     PublicKey
	Protection Protection
	// Retries is how many more times it asks after a wrong passphrase. An empty one gives up.
	Retries int

	private    []byte
	passphrase func() ([]byte, error)
	mu         sync.Mutex
	signer     ssh.AlgorithmSigner
}

// OpenKeyFile reads an OpenSSH, SEC1, PKCS#1 or PKCS#8 private key. Given a
// public key, it signs through ssh-agent. With a nil passphrase function, a
// protected key fails when it is to sign.
func OpenKeyFile(path string, passphrase func() ([]byte, error)) (*KeyFile, error) {
	if err := checkKeyPath(path); err != nil {
		return nil, err
	}
	content, err := text.ReadFile(path, MaxKeyFileBytes)
	if err != nil {
		return nil, remedy.To(remedy.MakeKey).Errorf(ErrKey, "%w", err)
	}
	f := &KeyFile{Path: path, passphrase: passphrase}
	if holdsPrivateKey(content) {
		err = f.readPrivate(content)
	} else {
		err = f.readPublic(content)
	}
	if err != nil {
		return nil, fault.Wrapf(err, "key %s", path)
	}
	return f, nil
}

// checkKeyPath refuses a private key that was given in place of its file's name, as it is
// or in base64. An error about that file would print the key.
func checkKeyPath(path string) error {
	const encodedBegin = "LS0tLS1CRUdJTi" // "-----BEGIN " in base64
	switch {
	case path == "":
		return remedy.To(remedy.UseAccountKey).Errorf(ErrKey, "no key file is named")
	case holdsPrivateKey([]byte(path)) || strings.Contains(path, encodedBegin):
		return fault.New(ErrKey, "save the key in a file of mode 0600, and name that", "a key was given where its file's name belongs")
	}
	return nil
}

func (f *KeyFile) readPublic(content []byte) error {
	keys, err := ParsePublicKeys(content)
	if err != nil {
		return err
	}
	if len(keys) > 1 {
		return fault.New(ErrKey, "name a file with one key", "it holds %d keys", len(keys))
	}
	f.Public, f.Protection, f.signer = keys[0], InAgent, agentSigner{keys[0].PublicKey}
	if f.Public.NeedsTouch() {
		f.Protection = ByTouch
	}
	return nil
}

func (f *KeyFile) readPrivate(content []byte) error {
	// openssl writes the curve's parameters in a block before the key.
	block, rest := pem.Decode(content)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	if block != nil {
		f.private = pem.EncodeToMemory(block)
	}
	if block == nil && bytes.Contains(content, []byte("-----BEGIN")) {
		return fault.New(ErrKey, "save it with its own line breaks, and no indent; in a shell, put its variable in double quotes",
			"the private key cannot be read: it is cut short, or its lines are joined or indented")
	}
	signer, err := signerFor(ssh.ParseRawPrivateKey(f.private))
	var locked *ssh.PassphraseMissingError
	if !errors.As(err, &locked) {
		return f.useSigner(signer, err)
	}
	f.Protection = ByPassphrase
	if locked.PublicKey == nil {
		return f.Unlock() // the older PEM forms encrypt the public half too
	}
	f.Public, err = NewPublicKey(locked.PublicKey, "")
	return err
}

func (f *KeyFile) useSigner(signer ssh.Signer, err error) error {
	if errors.Is(err, x509.IncorrectPasswordError) {
		return fault.New(ErrKey, "try again", "wrong passphrase for %s", f.Path)
	}
	if err != nil {
		return fault.New(ErrKey, "for a hardware key, load it with ssh-add and name its .pub file; `ssh-keygen -p -f FILE` converts other forms",
			"the private key cannot be read: %v", err)
	}
	if f.Public.PublicKey == nil {
		if f.Public, err = NewPublicKey(signer.PublicKey(), ""); err != nil {
			return err
		}
	}
	algorithmSigner, ok := signer.(ssh.AlgorithmSigner)
	if !ok || !bytes.Equal(signer.PublicKey().Marshal(), f.Public.Marshal()) {
		return remedy.To(remedy.MakeKey).Errorf(ErrKey, "the file's private and public halves do not match")
	}
	f.signer = algorithmSigner
	return nil
}

// Unlock asks for the passphrase now, if one is needed and was not yet given.
func (f *KeyFile) Unlock() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.signer != nil {
		return nil
	}
	if f.passphrase == nil {
		return fault.New(ErrKey, "load it with ssh-add and name its .pub file", "the key %s needs a passphrase", f.Path)
	}
	for retries := f.Retries; ; retries-- {
		passphrase, err := f.passphrase()
		if err != nil {
			return err
		}
		if len(passphrase) == 0 {
			return f.useSigner(nil, x509.IncorrectPasswordError)
		}
		signer, err := signerFor(ssh.ParseRawPrivateKeyWithPassphrase(f.private, passphrase))
		clear(passphrase)
		if retries <= 0 || !errors.Is(err, x509.IncorrectPasswordError) {
			return f.useSigner(signer, err)
		}
	}
}

// PublicKey implements ssh.Signer.
func (f *KeyFile) PublicKey() ssh.PublicKey { return f.Public.PublicKey }

// Sign implements ssh.Signer.
func (f *KeyFile) Sign(rand io.Reader, data []byte) (*ssh.Signature, error) {
	return f.SignWithAlgorithm(rand, data, "")
}

// SignWithAlgorithm implements ssh.AlgorithmSigner.
func (f *KeyFile) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	if err := f.Unlock(); err != nil {
		return nil, err
	}
	return f.signer.SignWithAlgorithm(rand, data, algorithm)
}

// GenerateKeyFile writes a new Ed25519 key to path and its public half to
// path.pub, in OpenSSH's formats, and overwrites neither. An empty passphrase
// leaves the key unprotected.
func GenerateKeyFile(path, comment string, passphrase []byte) (*KeyFile, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	f := &KeyFile{Path: path}
	if err := f.useSigner(ssh.NewSignerFromKey(private)); err != nil {
		return nil, err
	}
	f.Public.Comment = comment
	var block *pem.Block
	if len(passphrase) == 0 {
		block, err = ssh.MarshalPrivateKey(private, comment)
	} else {
		f.Protection = ByPassphrase
		block, err = ssh.MarshalPrivateKeyWithPassphrase(private, comment, passphrase)
	}
	if err != nil {
		return nil, err
	}
	if err := writeNew(path, 0o600, pem.EncodeToMemory(block)); err != nil {
		return nil, err
	}
	if err := writeNew(path+".pub", 0o644, []byte(f.Public.String()+"\n")); err != nil {
		return nil, fault.Combine(err, os.Remove(path))
	}
	return f, nil
}

func writeNew(path string, mode fs.FileMode, content []byte) error {
	err := atomicfile.Write(path, mode, atomicfile.Publish, atomicfile.Bytes(content))
	if errors.Is(err, fs.ErrExist) {
		return fault.New(fs.ErrExist, "choose another name; kgov never overwrites a key", "%s already exists", path)
	}
	return fault.Wrapf(err, "writing %s", path)
}
