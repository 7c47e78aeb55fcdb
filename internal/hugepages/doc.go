// Package hugepages makes a program start sooner on Linux, just by being imported.
//
// A short run of kgov touches its code in some 170 places, and each costs a page fault:
// together about a quarter of the run. With the file cached in pages of 2 MiB, there are
// a few dozen. Linux keeps such pages for later runs, so only the first pays for them.
package hugepages
