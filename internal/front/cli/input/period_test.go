package input_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/cli/input"
)

func TestDaysMeetWithNoGapWhereClocksChange(t *testing.T) {
	for _, day := range []struct {
		zone, date, start string
		hours             time.Duration
	}{
		{"", "2026-03-29", "2026-03-29T00:00:00Z", 24},
		{"Europe/Berlin", "2026-03-29", "2026-03-28T23:00:00Z", 23},
		{"Europe/Berlin", "25.10.2026 00:00", "2026-10-24T22:00:00Z", 25},
		{"America/Sao_Paulo", "2018-11-03", "2018-11-03T03:00:00Z", 24},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z", 23}, // it had no midnight
	} {
		period, err := input.Calendar{Zone: day.zone}.Period(day.date, day.date)
		require.NoError(t, err)
		assert.Equal(t, day.start, period.Since.Format(time.RFC3339), day)
		assert.Equal(t, day.hours*time.Hour-time.Nanosecond, period.Until.Sub(period.Since), day)
	}
}
