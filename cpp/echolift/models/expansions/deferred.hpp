// An expansion that is made only when a training pass begins. So a fit finds its reservoir's
// spectral radius in the same call as its states.
#pragma once

#include <functional>
#include <mutex>

#include "echolift/models/temporal/dynamics.hpp"

namespace echolift {

template <class T>
class Deferred final : public Dynamics<T> {
 public:
  using Make = std::function<std::shared_ptr<const Dynamics<T>>()>;

  /// What `make` returns must have the sizes and the costs of `draft`.
  Deferred(const Dynamics<T>& draft, Make make) : Dynamics<T>(draft), make_(std::move(make)) {}

  void complete() const override {
    const std::lock_guard lock(mutex_);
    if (!made_) made_ = make_();
    make_ = nullptr;
  }

  std::unique_ptr<Cursor<T>> cursor(bool wide) const override {
    require(bool(made_), "the expansion has not been completed");
    return made_->cursor(wide);
  }

 private:
  mutable std::mutex mutex_;  // since a readout may begin several passes at once
  mutable Make make_;
  mutable std::shared_ptr<const Dynamics<T>> made_;
};

}  // namespace echolift
