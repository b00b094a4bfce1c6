package gotemplate

import (
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/ztpflow/ztpflow/internal/render"
)

// pure names the functions of sprig whose result depends on their arguments alone. It is a
// list of what is allowed, so that a new release of sprig cannot add one that reads the world.
const pure = `
	abbrev abbrevboth trunc trim trimAll trimall trimPrefix trimSuffix upper lower title untitle substr repeat nospace initials
	swapcase snakecase camelcase kebabcase wrap wrapWith contains hasPrefix hasSuffix quote squote cat indent nindent replace
	plural hello toString toStrings split splitList splitn join sortAlpha
	sha1sum sha256sum sha512sum adler32sum b64enc b64dec b32enc b32dec
	atoi int int64 float64 toDecimal seq until untilStep add add1 sub div mod mul addf add1f subf divf mulf
	biggest max min maxf minf ceil floor round duration
	default empty coalesce all any compact mustCompact ternary fail deepCopy mustDeepCopy deepEqual
	fromJson mustFromJson toJson mustToJson toPrettyJson mustToPrettyJson toRawJson mustToRawJson
	typeOf typeIs typeIsLike kindOf kindIs base dir clean ext isAbs osBase osDir osClean osExt osIsAbs
	urlParse urlJoin semver semverCompare
	dict get set unset hasKey pluck pick omit dig merge mustMerge mergeOverwrite mustMergeOverwrite
	tuple list append mustAppend push mustPush prepend mustPrepend first mustFirst rest mustRest last mustLast initial mustInitial
	reverse mustReverse uniq mustUniq without mustWithout has mustHas slice mustSlice concat chunk mustChunk
	regexMatch mustRegexMatch regexFind mustRegexFind regexFindAll mustRegexFindAll regexSplit mustRegexSplit regexQuoteMeta
	regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral mustRegexReplaceAllLiteral`

// Pure returns those functions.
func Pure() template.FuncMap {
	// Sprig's keys and values come in random order.
	offered := template.FuncMap{"keys": sortedKeys, "values": sortedValues}
	all := sprig.TxtFuncMap()
	for name := range strings.FieldsSeq(pure) {
		offered[name] = all[name]
	}
	return offered
}

func sortedKeys(dicts ...render.Map) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, render.SortedKeys(dict)...)
	}
	return keys
}

func sortedValues(dict render.Map) []any {
	values := []any{}
	for _, key := range render.SortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
