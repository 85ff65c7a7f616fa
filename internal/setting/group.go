package setting

import "fmt"

// Group is a pointer to the settings of one package.
type Group interface {
	// Keys returns the keys, each bound to a field of the group.
	Keys() []Key
}

// Completer is a group whose keys depend on each other, or on the keys of other groups.
type Completer interface {
	// Complete is called once the whole file is read. An error refuses the file.
	Complete(File) error
}

// File is a config file that has been read.
type File interface {
	// Where returns a key's name as the file spells it, with its line.
	Where(key string) string
	// IsOn reports whether a switch of any group is true.
	IsOn(key string) bool
	// Warn tells of something that the file sets in vain, or most likely by mistake.
	Warn(warning string)
}

// Reset gives every key of a group its default.
func Reset[G Group](group G) G {
	for _, key := range group.Keys() {
		if key.Own() {
			key.Reset()
		}
	}
	return group
}

// Groups holds at most one group of each type.
type Groups []Group

// Find returns the group of a type. It panics if there is none, which is a mistake in the wiring.
func Find[G Group](groups Groups) G {
	for _, group := range groups {
		if found, ok := group.(G); ok {
			return found
		}
	}
	panic(fmt.Sprintf("no descriptor declares the settings %T", *new(G)))
}
