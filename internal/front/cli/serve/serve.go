// Package serve describes "kgov serve" once for both programs: kgov, which shows its help
// and hands it over, and kgovd, which serves.
package serve

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/cli/database"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
	"github.com/zqk-governance/kgov/internal/front/cli/notifying"
	"github.com/zqk-governance/kgov/internal/front/cli/session"
	"github.com/zqk-governance/kgov/internal/front/cli/spec"
	"github.com/zqk-governance/kgov/internal/front/cli/witnessing"
)

// Flags are the command's own flags.
type Flags struct {
	Listen, URL     string
	TLSCert, TLSKey string
	Metrics         string
	Rate            int
	Runner          bool
	Secrets         string
	Notify          notifying.Flags
	Sign            string
	Witnesses       witnessing.Flags
	WitnessEvery    time.Duration
	Log             database.Flag
	StoreID         string
}

// Command builds "kgov serve", whose body is serve.
func Command(s *session.Session, serve func(Flags) error) *cobra.Command {
	var flags Flags
	command := spec.New(s, spec.Spec{
		Use: "serve", Short: "Serve the store to a team",
		Long: `Others use it after "kgov link URL", each with their own key. It speaks plain HTTP
only on loopback or a Unix socket. Its log is JSON, on standard error.

With --log, several servers share one log. The first fills an empty database from
its store, and makes a key that each of the others needs a copy of. One whose --db
file does not exist builds it from the database.`,
		Example: "kgov serve --listen 127.0.0.1:7420\nkgov serve --listen :443 --url https://kgov.example.com --tls-cert /etc/kgov/chain.pem --tls-key /etc/kgov/key.pem",
		Run: func([]string) error {
			switch {
			case flags.Listen == "":
				return exit.Usagef("--listen is missing")
			case (flags.TLSCert == "") != (flags.TLSKey == ""):
				return exit.Usagef("--tls-cert and --tls-key go together")
			case flags.Runner != (flags.Secrets != ""):
				return exit.Usagef("--runner and --secrets go together")
			case (flags.Sign == "") != (len(flags.Witnesses.URLs) == 0) || (flags.Sign == "") != (len(flags.Witnesses.Keys) == 0):
				return exit.Usagef("--sign, --witness and --witness-key go together")
			case flags.WitnessEvery < time.Second:
				return exit.Usagef("--witness-every must be 1s or more, not %s", flags.WitnessEvery)
			case flags.Rate < 1:
				return exit.Usagef("--rate must be 1 or more, not %d", flags.Rate)
			}
			if err := s.OnlyOutside(session.StoreFile); err != nil {
				return err
			}
			return serve(flags)
		},
	})
	f := command.Flags()
	f.StringVar(&flags.Listen, "listen", "", "listen on this `ADDRESS`: HOST:PORT or unix:PATH")
	f.StringVar(&flags.URL, "url", "", "the `URL` by which people reach it (default: from --listen)")
	f.StringVar(&flags.TLSCert, "tls-cert", "", "the certificate chain's PEM `FILE`; a renewed one is used at once")
	f.StringVar(&flags.TLSKey, "tls-key", "", "the PEM `FILE` of its private key")
	f.StringVar(&flags.Metrics, "metrics", "", "also serve /metrics and /healthz on this `HOST:PORT`, in plain HTTP and to anyone")
	f.BoolVar(&flags.Runner, "runner", false, "run the trusted entries that say runner, confined")
	f.StringVar(&flags.Secrets, "secrets", "", "the YAML `FILE`, of mode 0600, that has each such entry's variables")
	f.IntVar(&flags.Rate, "rate", 2000, "allow each account `N` calls a second")
	spec.SafeguardFlag(command, &flags.StoreID, "store-id", "refuse to serve any store but the one with this `ID`")
	flags.Notify.AddTo(command)
	f.StringVar(&flags.Sign, "sign", "", "sign checkpoints for witnesses with the Ed25519 key in `KEYFILE`")
	flags.Witnesses.AddTo(command, "have the witness at this `URL` cosign the log")
	f.DurationVar(&flags.WitnessEvery, "witness-every", time.Minute, "ask each witness again after this `DURATION`")
	flags.Log.AddTo(command)
	return command
}
