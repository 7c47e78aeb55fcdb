package credential

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/fault"
	"github.com/zqk-governance/kgov/pkg/statement"
)

const (
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	mixed    = capitals + "abcdefghijklmnopqrstuvwxyz0189"
	hex      = "0123456789abcdef"
)

// random makes the body of a token, so that no file holds a whole one.
func random(alphabet string, n int) string {
	source := rand.New(rand.NewPCG(1, uint64(n)))
	body := []byte{'7'}
	for len(body) < n {
		body = append(body, alphabet[source.IntN(len(alphabet))])
	}
	return string(body)
}

func running(words ...string) *statement.Request {
	return &statement.Request{Command: &statement.Command{Entry: statement.Entry{Program: words[0], Argv: words[1:]}}}
}

func requireRefused(t *testing.T, err error, value string, says ...string) {
	t.Helper()
	require.ErrorIs(t, err, statement.ErrMalformed, says)
	for _, part := range says {
		assert.ErrorContains(t, err, part)
	}
	assert.NotContains(t, err.Error()+fault.Hint(err), value[len(value)-4:])
	assert.Equal(t, !strings.HasPrefix(err.Error(), "the reason"), strings.Contains(fault.Hint(err), "--secret NAME"), "prose cannot be passed as a variable")
	assert.Contains(t, fault.Hint(err), "--not-secret")
}

func TestEveryShapeIsFoundWhereverItStands(t *testing.T) {
	tokens := map[string]string{
		"-----BEGIN OPENSSH PRIVATE" + " KEY-----\n" + random(mixed, 64):                  "private key",
		"eyJ" + random(mixed, 17) + ".eyJ" + random(mixed, 700) + "." + random(mixed, 43): "web token",
		"postgres://app:" + random(mixed, 9) + "@db/shop":                                 "URL",
		"AKIA" + random(capitals, 16):                                                     "AWS",
	}
	for _, s := range shapes {
		for _, prefix := range s.prefixes {
			tokens[prefix+random(mixed, s.least)] = s.kind
		}
	}
	for token, kind := range tokens {
		for _, text := range []string{token, "x=" + token, `{"a":"` + token + `"}`, "echo " + token + " | login", `user\n` + token, "q=a%20" + token} {
			requireRefused(t, InRequest(running("tool", "-v", text)), token, "argument 2", kind)
			requireRefused(t, InEntry(statement.Entry{Env: map[string]string{"X": text}}), token, `variable "X"`, kind)
			requireRefused(t, InRequest(&statement.Request{Command: &statement.Command{Carried: map[string]string{"X": text}}}), token, `variable "X"`)
			requireRefused(t, InRequest(&statement.Request{Params: map[string]string{"p": text}}), token, `parameter "p"`)
			requireRefused(t, InRequest(&statement.Request{Reason: text}), token, "the reason")
			requireRefused(t, InRequest(&statement.Request{Resource: text}), token, "the resource")
		}
		requireRefused(t, InEntry(statement.Entry{Env: map[string]string{token: "1"}}), token, "the name of a variable")
		marked := running("tool", token)
		marked.NotSecret = true
		assert.NoError(t, InRequest(marked))
	}
}

func TestValuesAreKnownByTheirNames(t *testing.T) {
	for _, value := range []string{random(mixed, 7), random(hex, 40), "/" + random(mixed, 39), "9pa$$w" + random(mixed, 4)} {
		for _, line := range []string{
			"env|API_TOKEN=@|make", "env|PGPASSWORD=@", "x|AWS_SECRET_ACCESS_KEY=@", "x|STRIPE_API_KEY=@", "x|APP_SECRET=@",
			"mysql|--password=@", "docker|login|--password|@", "az|--client-secret|@", "helm|--set|db.password=@", "npm|--//r/:_authToken=@",
			"curl|-H|Authorization: Bearer @", "curl|-H|authorization:Basic @", "curl|-H|X-Api-Key: @", "curl|-u|ana:@", "curl|https://x/?access_token=@&a=b",
			`curl|-d|{"password": "@"}`, `sh|-c|curl -d "{\"api_key\":\"@\"}" x`, "sh|-c|export GH_TOKEN='@'; gh pr list", "sh|-c|vault login --token @", "sh|-c|curl -u ana:@ x",
			"kubectl|--from-literal=password=@", "sudo|curl|-u|ana:@", "curl|-uana:@", "mysql|-p@", "sh|-c|mysqldump -uroot -p@ shop", "sshpass|-p|@|ssh|host",
			"openssl|enc|-k|@", "openssl|enc|-k=@", "env|/opt/bin/openssl|aes-256-cbc|-K|@", "sh|-c|openssl rc4 -in 'R&D.txt' 2>&1 -k @", "curl|https://host/mysql|-u|ana:@", "openssl|pkcs12|-passin|pass:@", "gpg|--passphrase|@",
			"docker|login|-u|ana|-p|@", "redis-cli|-a|@", "x|DB_PWD=@", "x|AccountName=a;AccountKey=@",
		} {
			err := InRequest(running(strings.Split(strings.ReplaceAll(line, "@", value), "|")...))
			require.Error(t, err, "%s with %s", line, value)
			requireRefused(t, err, value, "argument")
		}
		requireRefused(t, InEntry(statement.Entry{Env: map[string]string{"DEPLOY_TOKEN": value}}), value, "DEPLOY_TOKEN")
		requireRefused(t, InRequest(&statement.Request{Params: map[string]string{"db_password": value}}), value, "db_password")
	}
}

func TestOrdinaryCommandsPass(t *testing.T) {
	commit := random(hex, 40)
	for _, line := range []string{
		`sh|-c|curl -H "Authorization: Bearer $TOKEN" x`, `sh|-c|API_TOKEN=${TOKEN} make`, `sh|-c|API_TOKEN="$(cat t)" make`, "sh|-c|API_TOKEN=`cat t` make",
		`sh|-c|psql postgres://app:$PGPASSWORD@db/shop`, `sh|-c|psql "postgres://${U}:${P}@db"`, `sh|-c|mysql --password="$1"`, `cmd|/c|x --password=%DB_PASSWORD%`,
		`sh|-c|curl -u "$USER:$PASS" x`, "x|GH_TOKEN=${{ secrets.GH }}", "x|API_TOKEN=op://vault/item/field", `sh|-c|[ "$API_TOKEN" == "something" ]`,
		"x|API_TOKEN=", "x|API_TOKEN=<your token>", "x|API_TOKEN=your-token-here", "x|DB_PASSWORD=changeme", "x|--password=********", "x|USE_TOKEN=false",
		"x|ghp_" + strings.Repeat("x", 36), "x|AKIA" + "IOSFODNN7EXAMPLE", "psql|postgres://postgres:postgres@localhost/test", "x|https://user:password@host",
		"x|API_TOKEN=/run/secrets/token", "x|API_KEY=./keys/prod1", "x|--private-key=deploy.pem", "x|APP_SECRET=secrets/app", `x|API_TOKEN=C:\keys\t1`, "x|--token-file=abc12345",
		"git|checkout|" + commit, "git|push|ssh://git@host:2222/a/b.git|" + commit + ":main", "docker|pull|host:5000/app@sha256:" + random(hex, 64), "x|COMMIT=" + commit,
		"git|commit|-m|Fix the token: expired ones got a bearer authentication error", "git|commit|-m|authorization token expired", "git|switch|sk-learn-upgrade-to-the-newest-release-2026",
		"grep|-r|-----BEGIN RSA PRIVATE" + " KEY-----|.", "docker|run|-u|1000:100|org/my-secret:v1.2.3", "docker|login|--password-stdin|registry1.example", "psql|--no-password|shop2026",
		"kgov|exec|--secret|S3_TOKEN", "docker|build|--secret|id=npm2,src=x", "helm|--set|auth.existingSecret=db-login", "x|MAX_TOKENS=100000", "aws|--starting-token|" + random(mixed, 30),
		"openssl|enc|-pass|env:KEY1", "openssl|enc|-k|$PASSWORD", "openssl|req|-keyout|server.key", "openssl|enc|-kfile|passwords",
		"sh|-c|openssl enc -kfile pw && kubectl apply -k overlays", "pytest|tests/openssl|-k|login_flow", "go|test|./internal/mysql|-parallel=4", "pytest|tests/login|-p|no:h5py",
		"sed|s/password=.*/password=REDACTED/", `sed|-E|s/password=\w+/password=x/`, "grep|-E|^API_TOKEN=[A-Za-z0-9]+",
		"mysql|-p|shop2024", "docker|run|mysql|-p3306:3306", "sshpass|-e|ssh|-p|2222|host", "mkdir|-p|build2024", `sh|-c|mysql -p"$PW" shop`, "sh|-c|mysql -p$PW1",
		"x|npm_config_registry_for_the_whole_company_mirror=1", "curl|https://host:8443/a?mail=a@b", "kubectl|get|secret|db-login-2",
	} {
		assert.NoError(t, InRequest(running(strings.Split(line, "|")...)), line)
	}
}

func TestBeyondEntryLooksOnlyAtWhatWasAdded(t *testing.T) {
	value := random(mixed, 12)
	request := running("login", "--token="+value, "--password")
	require.Error(t, InRequest(request))
	require.NoError(t, BeyondEntry(request))
	request.Command.Args = []string{value}
	requireRefused(t, BeyondEntry(request), value, "argument 3")
}

func FuzzARefusalRepeatsNothing(f *testing.F) {
	for _, seed := range []string{"a_token=", `"password":\"`, "://a:b@", "bearer ", "--token ", ".eyJ", "authorization", "key", "x_token=%", "x_token=$"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := InRequest(&statement.Request{Reason: text}); err != nil {
			require.Regexp(t, `^the reason holds what looks like an? [A-Za-z ]{3,30}, and the log would keep it for ever$`, err.Error())
		}
	})
}

func BenchmarkInRequest(b *testing.B) {
	for name, request := range map[string]*statement.Request{
		"usual":   running("sh", "-c", "go test ./... && git push origin HEAD:refs/heads/main"),
		"hostile": running("sh", strings.Repeat("sk-token=$A --token ://", statement.MaxRequestBytes/23)),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, InRequest(request))
			}
		})
	}
}

func TestATokenInPlaceOfAPathIsFoundAndRealPathsPass(t *testing.T) {
	token := "ghp_" + random(mixed, 36)
	for where, entry := range map[string]statement.Entry{"input 1": {Inputs: []string{token}}, "output 2": {Outputs: []string{"dist", token}}} {
		err := InEntry(entry)
		require.ErrorContains(t, err, "the name of "+where+" holds what looks like a GitHub token")
		assert.NotContains(t, err.Error()+fault.Hint(err), token[4:])
		assert.Equal(t, takeOut, fault.Hint(err))
	}
	paths := []string{
		"data/token=*/a.csv", "out/pad_token=False/**", "docs/Authorization Token Design.md", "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.py",
		"data/ASIAPACIFICSALES2024Q1", "sk-SK_UserManual_Installation_Guide_2024.pdf", "token=ethereum",
	}
	assert.NoError(t, InEntry(statement.Entry{Files: paths, Inputs: paths, Outputs: paths}))
}
