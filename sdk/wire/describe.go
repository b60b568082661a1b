package wire

// HintDescribe is an attribute of the table with no name by which a scan lists a source's tables.
// If it is "true", each listed run has the hints that the first run of its copy would have.
const HintDescribe = HintPrefix + "describe"
