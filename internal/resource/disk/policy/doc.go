// Package policy decides how much of one disk BE pods may have. Its functions are pure.
//
// It is told no speed. It learns how long the disk's requests take while BE pods leave it alone, and
// cuts their bound when requests take much longer while HP pods make some. The mean is over the requests
// of both classes, and so rises with the time for which BE pods occupy the disk. That decides the
// services' tail: their own mean barely moves until their p99 is many times as long.
package policy
