// Package docs holds only tests. They keep the manual and the architecture true to the code.
// To rewrite the tables of options, run: go test ./internal/docs -update
package docs
