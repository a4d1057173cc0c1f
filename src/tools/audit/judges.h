#pragma once

#include "tools/audit/audit_checks.h"
