// Package fleet tests real servers that share a real PostgreSQL, behind a load balancer, while
// things go wrong. KGOV_SOAK=1 makes the chaos long, and KGOV_SEED picks another.
package fleet
