package witness

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/zqk-governance/kgov/internal/fault"
)

// A Keeper has a server's log cosigned at intervals. It only reads the store, and each
// witness has a goroutine to itself, so one that hangs holds up nothing else.
type Keeper struct {
	log       Log
	signer    *Signer
	witnesses []Witness
	logger    *slog.Logger

	mutex     sync.Mutex
	standings []Standing
}

// A Standing is how a witness has answered since the server started.
type Standing struct {
	URL string
	// Last is its latest cosignature.
	Last     Vouch
	Failures uint64
	// Inconsistent is set from when the log is found to contradict it, until it cosigns again.
	Inconsistent bool

	failing bool
}

// NewKeeper returns a keeper that is not yet running. Every witness must have keys.
func NewKeeper(log Log, signer *Signer, witnesses []Witness, logger *slog.Logger) *Keeper {
	k := &Keeper{log: log, signer: signer, witnesses: witnesses, logger: logger}
	for _, w := range witnesses {
		k.standings = append(k.standings, Standing{URL: w.URL})
	}
	return k
}

// Standings returns each witness's. A nil keeper has none.
func (k *Keeper) Standings() []Standing {
	if k == nil {
		return nil
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return slices.Clone(k.standings)
}

// Run returns once ctx has ended. A log that has not grown is cosigned again, since only a
// recent cosignature shows that nothing was cut off.
func (k *Keeper) Run(ctx context.Context, every time.Duration) {
	k.logger.Info("signing checkpoints", "origin", k.signer.Name(), "log_key", k.signer.Key, "every", every.String())
	var running sync.WaitGroup
	for i, w := range k.witnesses {
		running.Go(func() {
			for tick := time.Tick(every); ; {
				n, vouch, err := k.ask(ctx, w)
				if ctx.Err() != nil {
					return
				}
				k.tell(i, n, vouch, err)
				select {
				case <-ctx.Done():
					return
				case <-tick:
				}
			}
		})
	}
	running.Wait()
}

func (k *Keeper) ask(ctx context.Context, w Witness) (Note, Vouch, error) {
	checkpoint, err := k.log.Checkpoint(ctx)
	if err != nil {
		return Note{}, Vouch{}, err
	}
	n, err := k.log.Cosign(ctx, w, k.signer, checkpoint)
	if err != nil {
		return Note{}, Vouch{}, err
	}
	vouches, err := w.Keys.vouches(n)
	if len(vouches) == 0 {
		return Note{}, Vouch{}, fault.Combine(err, errOtherKey())
	}
	return n, vouches[0], nil
}

// tell counts an answer, and logs it unless it is no news.
func (k *Keeper) tell(i int, n Note, vouch Vouch, err error) {
	k.mutex.Lock()
	standing := &k.standings[i]
	news := standing.failing || vouch.Records != standing.Last.Records
	standing.failing = err != nil
	if err == nil {
		standing.Last, standing.Inconsistent = vouch, false
	} else {
		standing.Failures++
		standing.Inconsistent = standing.Inconsistent || errors.Is(err, errInconsistent)
	}
	k.mutex.Unlock()

	url := k.witnesses[i].URL
	switch {
	case errors.Is(err, errInconsistent):
		k.logger.Error(errInconsistent.Error(), "witness", url, "error", err.Error(), "next", fault.Hint(err))
	case err != nil:
		k.logger.Warn("not cosigned", "witness", url, "error", err.Error(), "next", fault.Hint(err))
	case news:
		// Logs that are shipped elsewhere then hold notes that this machine cannot take back.
		k.logger.Info("cosigned", "witness", url, "records", n.Size, "note", n.String())
	}
}
