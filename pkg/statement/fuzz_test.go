package statement_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/pkg/statement"
)

func storedRecords(f *testing.F) [][]byte {
	export, err := os.ReadFile("../../fixtures/format-1/export.jsonl")
	require.NoError(f, err)
	lines := bytes.Split(bytes.TrimSpace(export), []byte("\n"))
	return lines[:len(lines)-1]
}

func FuzzStatement(f *testing.F) {
	for _, line := range storedRecords(f) {
		record, err := statement.ParseRecord(line)
		require.NoError(f, err)
		f.Add([]byte(record.Statement))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := statement.Parse(data)
		if err != nil {
			require.ErrorIs(t, err, statement.ErrMalformed)
			return
		}
		written, err := s.Marshal()
		require.NoError(t, err)
		again, err := statement.Parse(written)
		require.NoError(t, err)
		// A vote repeats the subject as it was parsed, and must still match it.
		if subject, ok := s.Subject(); ok {
			repeated, _ := again.Subject()
			require.Equal(t, subject.Digest(), repeated.Digest())
			require.NotContains(t, subject.Brief().String(), "\x1b")
		}
	})
}

func FuzzRecordAndEnvelope(f *testing.F) {
	for _, line := range storedRecords(f) {
		f.Add(line)
	}
	f.Add([]byte(`{"statement":"{}","signature":"x"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if envelope, err := statement.ParseEnvelope(data); err == nil {
			require.NotEmpty(t, envelope.Signature)
		}
		if record, err := statement.ParseRecord(data); err == nil {
			line, err := record.Marshal()
			require.NoError(t, err)
			require.NotContains(t, string(line), "\n")
			if record.Observation != nil {
				_, _ = record.Observation.Check()
			}
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	digest := statement.DigestOf(nil)
	f.Add(statement.Checkpoint{Store: digest, Head: statement.Head{Size: 7, Root: digest}}.String())
	f.Add(`{"store_id":"` + string(digest) + `","size":1,"root":"` + string(digest) + `"}`)
	f.Fuzz(func(t *testing.T, saved string) {
		if checkpoint, err := statement.ParseCheckpoint(saved); err == nil {
			again, err := statement.ParseCheckpoint(checkpoint.String())
			require.NoError(t, err)
			require.Equal(t, checkpoint, again)
		}
	})
}
