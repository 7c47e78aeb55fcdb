package input

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/zqk-governance/kgov/internal/front/calendar"
	"github.com/zqk-governance/kgov/internal/front/cli/exit"
)

// Times holds the flags that bound a list of history.
type Times struct {
	since, until string
	Zone         string
}

// AddFlags gives a command --since, --until and --zone.
func (t *Times) AddFlags(command *cobra.Command) {
	command.Flags().StringVar(&t.since, "since", "", "only from this `TIME` on: a date, a time, or an age such as 24h")
	command.Flags().StringVar(&t.until, "until", "", "only up to and including this `TIME`")
	ZoneFlag(command, &t.Zone)
}

// Read returns the first and the last instant. A zero is no bound.
func (t *Times) Read(now time.Time) (since, until time.Time, err error) {
	c, err := Calendar(now, t.Zone)
	if err != nil {
		return since, until, err
	}
	since, until, err = c.Period(t.since, t.until)
	if errors.Is(err, calendar.ErrBackwards) {
		err = exit.Usagef("--until, %s, is before --since, %s", c.Time(until), c.Time(since))
	}
	return since, until, err
}

// Calendar returns that of the zone that --zone names.
func Calendar(now time.Time, zone string) (calendar.Calendar, error) {
	c, err := calendar.New(now, zone)
	if err != nil {
		return c, exit.Usagef("--zone takes a name such as Europe/Berlin, or Local, and this system does not know %q", zone)
	}
	return c, nil
}

// ZoneFlag gives a command --zone.
func ZoneFlag(command *cobra.Command, zone *string) {
	command.Flags().StringVar(zone, "zone", "", "take a day to be that of this time `ZONE`, such as Europe/Berlin or Local (default: UTC)")
}
