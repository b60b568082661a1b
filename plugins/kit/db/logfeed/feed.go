// Package logfeed is the [capture.Feed] that reads a database's own log of changes.
// A dialect implements [Conn], and all that does not depend on the database is here.
package logfeed
