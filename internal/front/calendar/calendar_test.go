package calendar_test

import (
	"testing"
	"time"
	_ "time/tzdata" // the test must not depend on the system's

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/calendar"
)

func TestADateIsItsWholeDayInTheZone(t *testing.T) {
	for _, day := range []struct {
		zone, date, begins string
		hours              float64
	}{
		{"", "31 January 2026", "2026-01-31T00:00:00Z", 24},
		{"Europe/Berlin", "2026-03-29", "2026-03-28T23:00:00Z", 23},
		{"Europe/Berlin", "2026-10-25", "2026-10-24T22:00:00Z", 25},
		{"Asia/Kathmandu", "2026-01-01", "2025-12-31T18:15:00Z", 24},
		{"Pacific/Kiritimati", "2026-01-01", "2025-12-31T10:00:00Z", 24},
		{"Australia/Lord_Howe", "2025-10-05", "2025-10-04T13:30:00Z", 23.5},
		{"America/Havana", "2025-03-09", "2025-03-09T05:00:00Z", 23}, // which has no midnight
		{"America/Havana", "2025-11-02", "2025-11-02T04:00:00Z", 25}, // which has two
		{"America/Santiago", "2025-04-05", "2025-04-05T03:00:00Z", 25},
	} {
		c, err := calendar.New(time.Now(), day.zone)
		require.NoError(t, err)
		first, last, err := c.Period(day.date, day.date)
		require.NoError(t, err)
		assert.Equal(t, day.begins, first.Format(time.RFC3339), day)
		assert.InDelta(t, day.hours, last.Sub(first).Hours(), 1e-9, day)
	}
}
