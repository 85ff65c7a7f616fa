// Package image writes container image archives with no daemon and no registry.
// Both `ctr images import` and `docker load` accept them.
package image
