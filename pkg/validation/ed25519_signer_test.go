package validation_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/kgovtest"
	"github.com/zqk-governance/kgov/pkg/validation"
)

func TestAKeyFileSignsAsTheStandardLibraryDoes(t *testing.T) {
	w := kgovtest.New(t)
	for i := range 50 {
		name, message := strconv.Itoa(i), bytes.Repeat([]byte{byte(i)}, 7*i)
		file, err := validation.OpenKeyFile(w.KeyFile(name), nil)
		require.NoError(t, err)
		ours, err := file.Sign(nil, message)
		require.NoError(t, err)
		standard, err := kgovtest.Key(name).Sign(nil, message)
		require.NoError(t, err)
		require.Equal(t, standard, ours)
	}
}
