// Package excerpt bounds the length of a message that quotes what a user or a peer wrote.
package excerpt
