#pragma once

#include <kreduce/kreduce.h>

#include <memory>

#include "solve/report.h"

struct kr_report {
  kr::solve::Report report;
};

namespace kr {

// Where a solver's report goes, if the caller wants one. It reads NULL until the call succeeds, and
// is allocated beforehand, so that giving it cannot fail.
class ReportSlot {
 public:
  explicit ReportSlot(kr_report** slot) : slot_(slot) {
    if (slot == nullptr) return;
    *slot = nullptr;
    report_ = std::make_unique<kr_report>();
  }

  void give(solve::Report report) noexcept {
    if (slot_ == nullptr) return;
    report_->report = std::move(report);
    *slot_ = report_.release();
  }

 private:
  kr_report** slot_;
  std::unique_ptr<kr_report> report_;
};

}  // namespace kr
