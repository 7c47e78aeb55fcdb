package calendar_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zqk-governance/kgov/internal/front/calendar"
)

func TestADateIsReadIfItHasOneMeaning(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2099-01-31T00:00:00Z": {
			"2099-01-31", "2099/01/31", "2099.1.31", "20990131", "31 January 2099", "31st jan 2099", "January 31, 2099", "31-Jan-2099",
			"31/01/2099", "1/31/2099", "31.01.2099", "2099-01-31 00:00:00", "1/31/2099 0:00",
		},
		"2099-08-08T00:00:00Z": {"08/08/2099", "8 August 2099", "August 8th, 2099"},
		"2099-01-31T08:00:00Z": {"2099-01-31T09:00:00.5+01:00", "2099-01-31 08:00:00Z", "2099/01/31 8:00 UTC", "31 Jan 2099 03:00:00 -0500"},
	} {
		for _, written := range spellings {
			got, err := calendar.ParseTime(written)
			require.NoError(t, err, written)
			assert.Equal(t, want, got.Format(time.RFC3339), written)
		}
	}
	for written, cause := range map[string]string{
		"03/04/2099": "may be 3 April or 4 March", "31/01/99": "not a date", "2099-02-30": "not a date", "": "not a date", "2099-01-31 09:00": "with its zone",
	} {
		_, err := calendar.ParseTime(written)
		assert.ErrorContains(t, err, cause, written)
	}
}
