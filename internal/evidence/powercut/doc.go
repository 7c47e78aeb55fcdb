// Package powercut tests what a power cut can do. It records the writes and syncs of the real
// program with strace, builds the disks that a cut could leave, and opens each. It has only tests.
package powercut
