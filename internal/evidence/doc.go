// Package evidence holds only tests: those that try to make a whole store run
// something without authority, run it twice, or lose what it acknowledged.
//
// They are seeded and quick. KGOV_SOAK=1 makes them long, and KGOV_SEED=N
// chooses other random sequences. docs/reliability.md has the results.
package evidence
