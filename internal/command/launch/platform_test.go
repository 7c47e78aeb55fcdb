package launch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWindowsStartsOnlyTheFileThatIsNamed(t *testing.T) {
	for _, program := range []string{`C:\shop\tool.exe`, `C:\shop\TOOL.COM`} {
		assert.NoError(t, checkProgramName("windows", program))
	}
	for _, program := range []string{`C:\shop\gradlew`, `C:\shop.exe\gradlew`, `C:\shop\gradlew.BAT`, `C:\shop\gradlew.bat. `, `C:\shop\tool.v2`} {
		assert.Error(t, checkProgramName("windows", program), program)
		assert.NoError(t, checkProgramName("linux", program))
	}
	assert.Contains(t, safeguards("windows"), "NoDefaultCurrentDirectoryInExePath")
	assert.Empty(t, safeguards("darwin"))
}

func TestWordsStayWordsForCmd(t *testing.T) {
	for expected, args := range map[string][]string{
		`"cmd.exe" /s /c "d.bat "x&other" "a b" """`: {"/c", "d.bat", "x&other", "a b", ""},
		`"cmd.exe" /s /d /C ""my dir\a b.bat" x"`:    {"/d", "/C", `my dir\a b.bat`, "x"},
		`"cmd.exe" /c "echo "hi there" & dir %CD%"`:  {"/c", `echo "hi there" & dir %CD%`},
		`"cmd.exe" /?`: {"/?"},
	} {
		line, err := lineForCmd(append([]string{"cmd.exe"}, args...))
		assert.NoError(t, err)
		assert.Equal(t, expected, line)
	}
	for _, word := range []string{`x"&other`, "%CD%", "!x!", "a\nother"} {
		_, err := lineForCmd([]string{"cmd.exe", "/c", "d.bat", word})
		assert.ErrorContains(t, err, "cmd would not take", word)
	}
}
