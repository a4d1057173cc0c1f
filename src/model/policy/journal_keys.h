#pragma once

#include "model/policy/common_formats.h"
#include "model/policy/journal_settings.h"
#include "model/policy/key_table.h"
#include "model/policy/nested_formats.h"

// The keys of [journal]. See policy_keys.h.
namespace bulkhead::policy {

template <>
inline constexpr auto kKeys<JournalSettings> = key_table<JournalSettings>(
    {}, key("keep_days", &JournalSettings::keep_days, Number{1, 36500}, "Days to keep."),
    key("max_size", &JournalSettings::max_size, Size{}, "The most to keep."));

}  // namespace bulkhead::policy
