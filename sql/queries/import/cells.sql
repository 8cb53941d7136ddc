-- Macros that read numbers and dates as people and spreadsheets write them. importers/cells.py defines the formats.
create macro number_with(text, mark, groups) as
    case when regexp_full_match(
        text,
        '[-+]?([0-9]*|[1-9][0-9]{0,2}([' || groups || ' ''\x{a0}\x{202f}][0-9]{3})+)([' || mark || '][0-9]*)?'
        || '([eE][-+]?[0-9]+)?'
    ) then try_cast(
        replace(regexp_replace(text, '[' || groups || ' ''\x{a0}\x{202f}]', '', 'g'), mark, '.') as double
    ) end;
create macro with_point(text) as number_with(text, '.', ',');
create macro with_comma(text) as number_with(text, ',', '.');

-- `mark` is the file's decimal mark, or null if it does not show one.
create macro number(text, mark) as case
    when mark = '.' and try_cast(text as double) is not null then text::double
    when regexp_full_match(text, not_finite()) then 'nan'::double
    when with_point(text) <> with_comma(text) then
        case mark when '.' then with_point(text) when ',' then with_comma(text) end
    else coalesce(with_point(text), with_comma(text))
end;

create macro year_last() as '^([0-9]{1,2})([./-]) ?([0-9]{1,2})[./-] ?([0-9]{4})';
create macro date_part_of(text, place) as try_cast(regexp_extract(text, year_last(), place) as integer);

-- Null where both orders fit and the file's, `day_first`, is unknown.
create macro year_first(text, day_first) as case
    when not regexp_matches(text, year_last()) then regexp_replace(text, '^([0-9]{4})[./]([0-9]+)[./]', '\1-\2-')
    when date_part_of(text, 3) > 12 then regexp_replace(text, year_last(), '\4-\1-\3')
    when date_part_of(text, 1) > 12 or date_part_of(text, 1) = date_part_of(text, 3)
        or regexp_extract(text, year_last(), 2) = '.' or day_first
        then regexp_replace(text, year_last(), '\4-\3-\1')
    when not day_first then regexp_replace(text, year_last(), '\4-\1-\3')
end;

-- A zone's abbreviation has several meanings: DuckDB takes BST for Bangladesh. PM looks like one too.
create macro iso_moment(text) as
    case when regexp_matches(text, '^[0-9]{4}-')
        and (not regexp_matches(text, '(?i)[0-9] *[a-z]{2,}$') or regexp_matches(text, '(?i)(utc|gmt)$'))
    then try(text::timestamptz) end;

create macro moment(text, day_first) as coalesce(
    iso_moment(text),
    -- Read as Unix seconds, an hour such as 2024060204 lies years ahead.
    case when regexp_full_match(text, '[0-9]{9,10}([.][0-9]+)?') and try_cast(text as double) < epoch(now()) + 86400
    then to_timestamp(text::double) end,
    -- A lambda, since each use of a macro's argument is expanded and bound anew, which takes long.
    list_transform([year_first(replace(text, ', ', ' '), day_first)], lambda ordered: coalesce(
        iso_moment(regexp_replace(ordered, '(:[0-9.]+) ([-+][0-9:]+)$', '\1\2')),
        case when regexp_matches(ordered, '[a-zA-Z]|^[0-9]{8}$') then
            coalesce(
                try(try_strptime(ordered, time_formats())::timestamptz),
                try(try_strptime(ordered, time_formats_with_offset())::timestamptz)
            )
        end
    ))[1]
);

-- Also refuses years of two digits, which would read as the first century.
create macro plausible_time(moment) as
    case when moment >= timestamptz '1970-01-01' and moment < timestamptz '2100-01-01' then moment end;
