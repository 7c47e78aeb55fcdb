// Package prefault makes a program start sooner, just by being imported.
//
// A short run of kgov takes some 600 page faults, which are a third of its time. This package
// grows the stack in one step, and asks Linux to do the rest of that work in bulk. That is only
// advice: no memory's content changes, and a kernel that cannot follow it says so at once.
package prefault
