package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

const (
	// Requests is how many requests it is worth having in flight to one store.
	Requests = 16
	maxDepth = 32
)

// Walk returns the files and folders under root, sorted by path. It enters the folders that
// enter accepts; depth is 1 for those directly inside root.
func Walk(ctx context.Context, s Store, root string, enter func(folder File, depth int) bool) ([]File, error) {
	var found []File
	for level, depth := []string{root}, 1; len(level) > 0; depth++ {
		if depth > maxDepth {
			return nil, fmt.Errorf("%s is more than %d folders deep; look for a link that leads back up", level[0], maxDepth)
		}
		listings := make([][]File, len(level))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(Requests)
		for i, folder := range level {
			group.Go(func() (err error) {
				if err = ctx.Err(); err == nil {
					listings[i], err = s.List(ctx, folder)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		level = nil
		for _, f := range slices.Concat(listings...) {
			if found = append(found, f); f.Folder && enter(f, depth) {
				level = append(level, f.Path)
			}
		}
	}
	slices.SortFunc(found, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}

// Each calls do for every item, several at a time, and stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Requests)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}
