package cli

import "os"

// forwarded are the signals that a running command gets in kgov's place.
var forwarded = []os.Signal{os.Interrupt}
