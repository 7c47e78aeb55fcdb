// Package prefault makes a program start sooner on Linux, just by being imported.
//
// A short run of kgov takes some 600 page faults, which are a third of its time. This
// package asks the kernel to do that work in bulk. It gives only advice: no memory's
// content changes, and a kernel that cannot follow it says so at once.
package prefault
