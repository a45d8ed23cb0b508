#include "simd/local_ops.h"

#include <math.h>

#include "simd/lanes.h"

namespace flawline::simd::FLAWLINE_LEVEL {
namespace {

Floats clamped(const Floats& values, float low, float high) {
  return pmin(pmax(values, all(low)), all(high));
}

// Eigen's own square root is an approximation for some instruction sets.
Floats root(const Floats& values) {
  float lanes[kLanes];
  store(lanes, values);
  for (float& lane : lanes) lane = sqrtf(lane);
  return load(lanes);
}

void light_sums(const float* values, const float* shown, const float* planes, float middle,
                int count, float* out) {
  Floats sums[kLightPlanes + 3];
  for (Floats& sum : sums) sum = all(0);
  for (int i = 0; i < count; i += kLanes) {
    const Floats seen = load(shown + i), value = pmul(psub(load(values + i), all(middle)), seen);
    for (int k = 0; k < kLightPlanes; ++k)
      sums[k] = pmadd(seen, load(planes + size_t(k) * count + i), sums[k]);
    Floats* own = sums + kLightPlanes;
    own[0] = padd(own[0], value);
    own[1] = pmadd(value, load(planes + i), own[1]);
    own[2] = pmadd(value, value, own[2]);
  }
  for (const Floats& sum : sums) *out++ = predux(sum);
}

void gains(const GainPatch& given, const float* places, int count, float* out) {
  const GainPatch patch = given;
  const auto between = [](const Floats& from, const Floats& to, const Floats& share) {
    return pmadd(share, psub(to, from), from);
  };
  for (int i = 0; i < count; i += kLanes) {
    const auto share = [&](int axis) {
      const Floats place = psub(load(places + axis * count + i), all(patch.first[axis]));
      return clamped(pmul(place, all(patch.scale[axis])), 0, 1);
    };
    const Floats down = share(1);
    store(out + i, between(between(all(patch.corners[0]), all(patch.corners[2]), down),
                           between(all(patch.corners[1]), all(patch.corners[3]), down), share(0)));
  }
}

// A saturated sample says only that it is at least so bright. And a camera levels off towards
// white, so a bright place need not darken where the light falls off.
float differ(const BlockWork& given, const Saturation& limits) {
  const BlockWork work = given;
  const Saturation saturation = limits;
  Floats cut_off = all(0);
  for (int i = 0; i < work.count; i += kLanes) {
    const Floats value = load(work.values + i), shown = load(work.shown + i);
    const Floats mean = load(work.mean + i), to_usual = pdiv(all(1), load(work.gains + i));
    const Floats usual = padd(mean, load(work.common + i));
    const Floats difference =
        pmul(psub(pmul(psub(value, all(work.offset)), to_usual), usual), shown);
    const Floats is_dim = pcmp_lt(mean, all(saturation.bright));
    const Floats falloff = pmax(psub(pmul(all(saturation.gain), to_usual), all(1)), all(0));
    const Floats undimmed = pandnot(pmul(mean, falloff), is_dim);
    const Floats least = pand(pcmp_lt(all(saturation.saturated), value), all(-HUGE_VALF));
    const Floats excused = pmin(pmax(difference, least), undimmed);
    cut_off = padd(cut_off, excused);
    store(work.differences + i, psub(difference, excused));
    store(work.excuses + i, pselect(pcmp_lt(all(0), shown), excused, undimmed));
    store(work.clipped + i, pand(pand(pcmp_lt(all(saturation.clipped), value), is_dim), shown));
  }
  return predux(cut_off);
}

BlockTotals total(const BlockWork& given, float limit) {
  const BlockWork work = given;
  Floats due = all(0), all_explained = due, sizes = due, outliers = due;
  for (int i = 0; i < work.count; i += kLanes) {
    const Floats shown = load(work.shown + i), explained = load(work.explained + i);
    const Floats usual = padd(load(work.mean + i), load(work.common + i));
    due = pmadd(usual, shown, due);
    all_explained = pmadd(explained, shown, all_explained);
    store(work.values + i,
          pmadd(load(work.gains + i), padd(padd(usual, explained), load(work.excuses + i)),
                all(work.offset)));
    const Floats size = pabs(load(work.residual + i)), is_noise = pcmp_lt(size, all(limit));
    sizes = padd(sizes, pand(size, is_noise));
    outliers = padd(outliers, pandnot(all(1), is_noise));
  }
  return {predux(due), predux(all_explained), predux(sizes), static_cast<int>(predux(outliers))};
}

void add_elements(const BlockWork& given, int columns, int rows, float scale, float to_level,
                  const PlanesAt& at) {
  const BlockWork work = given;
  const PlanesAt planes = at;
  const int below = 2 * columns;
  for (int y = 0; y < rows; ++y) {
    for (int x = 0; x < columns; x += kLanes) {
      const auto add = [&](Plane plane, const float* from, float factor) {
        from += 2 * (y * below + x);
        const auto both_rows = [&](int i) {
          const Floats upper = load(from + i), lower = load(from + below + i);
          return plane == kEnergy ? pmadd(upper, upper, pmul(lower, lower)) : padd(upper, lower);
        };
        store_some(planes.first + plane * planes.plane_step + y * planes.stride + x,
                   pmul(pair_sums(both_rows(0), both_rows(kLanes)), all(factor)), columns - x);
      };
      add(kShown, work.shown, 1);
      add(kResidual, work.residual, scale);
      add(kEnergy, work.residual, scale * scale);
      add(kBrightness, work.differences, to_level);
      add(kClipped, work.clipped, 1);
    }
  }
}

void lay_out(const float* values, const float* shown, ptrdiff_t from_stride, float whole,
             float scale, int columns, int rows, float* out, ptrdiff_t stride) {
  for (int y = 0; y < rows; ++y, values += from_stride, shown += from_stride, out += stride) {
    for (int x = 0; x < columns; x += kLanes) {
      const Floats is_shown = pcmp_eq(load(shown + x), all(whole));
      store_some(out + x, pselect(is_shown, pmul(load(values + x), all(scale)), all(NAN)),
                 columns - x);
    }
  }
}

template <int Reach>
Floats sum_around(const float* middle, ptrdiff_t step) {
  Floats sum = load(middle);
  for (int k = 1; k <= Reach; ++k)
    sum = padd(sum, padd(load(middle - k * step), load(middle + k * step)));
  return sum;
}

// Down each column first, into `tall`, and then along the row.
template <int Reach, class Visit>
void for_each_window(const PlanesAt& planes, Plane plane, int columns, float* tall,
                     const Visit& visit) {
  const float* row = planes.first + plane * planes.plane_step - Reach;
  for (int x = 0; x < columns + 2 * Reach; x += kLanes)
    store(tall + x, sum_around<Reach>(row + x, planes.stride));
  for (int x = 0; x < columns; x += kLanes) visit(x, sum_around<Reach>(tall + Reach + x, 1));
}

constexpr bool is_first_of_its_reach(int index) {
  for (int k = 0; k < index; ++k) {
    if (kFeatures[k].reach == kFeatures[index].reach) return false;
  }
  return true;
}

// Where a window is cut, what is missing counts as ordinary, or its few samples would be noisy.
template <int Index = 0>
void features(const PlanesAt& planes, int columns, float usual_brightness, float* out,
              ptrdiff_t stride) {
  // Darkness is a loss of light in proportion, so a dead region must lie far out: this times its
  // cube.
  constexpr float kDarkness = 2.5f;
  constexpr Feature kOwn = kFeatures[Index];
  constexpr float kFull = 4.f * (2 * kOwn.reach + 1) * (2 * kOwn.reach + 1);
  // Less noise than usual is no defect: resampling and compression smooth it here and there.
  const float least_energy = 1 - 2 * sqrtf(2 / kFull);
  float *tall = out + kFeatureCount * stride, *counts = tall + (1 + kOwn.reach) * stride;
  if constexpr (is_first_of_its_reach(Index)) {
    for_each_window<kOwn.reach>(planes, kShown, columns, tall,
                                [&](int x, const Floats& sum) { store(counts + x, sum); });
  }
  for_each_window<kOwn.reach>(planes, kOwn.plane, columns, tall, [&](int x, Floats value) {
    const Floats count = load(counts + x), some = pmax(count, all(1));
    if (kOwn.plane == kResidual) {
      value = pdiv(value, root(pmul(some, all(kFull))));
    } else if (kOwn.plane == kEnergy) {
      value = padd(all(1), pdiv(psub(value, count), root(pmul(some, all(kFull)))));
      value = root(root(pmax(value, all(least_energy))));  // the fourth root is nearly normal
    } else {
      if (kOwn.is_relative) value = pmadd(count, all(-usual_brightness), value);
      value = pdiv(value, some);
      const Floats loss = pmin(value, all(0));
      value = pmadd(pmul(loss, loss), pmul(loss, all(kDarkness)), value);
    }
    store(out + Index * stride + x, value);
  });
  if constexpr (Index + 1 < kFeatureCount)
    features<Index + 1>(planes, columns, usual_brightness, out, stride);
}

void score(const float* features, ptrdiff_t stride, const float* shown, const BlockScoring* blocks,
           int count, int columns, int first, int model_stride, float scale, float* out) {
  // An overflow is as bad as can be, and must not read as "not inspected".
  constexpr float kWorst = 1e30f;
  for (int block = 0; block < count; ++block) {
    const BlockScoring own = blocks[block];
    for (int x = 0; x < columns; x += kLanes) {
      const ptrdiff_t at = ptrdiff_t{block} * columns + x;
      Floats centred[kFeatureCount], total = all(0);
      const float *mean = own.means + first + x, *entry = own.whitening + first + x;
      for (int row = 0; row < kFeatureCount; ++row, mean += model_stride) {
        centred[row] = psub(load(features + row * stride + at), load(mean));
        Floats white = all(0);
        for (int k = 0; k <= row; ++k, entry += model_stride)
          white = pmadd(load(entry), centred[k], white);
        total = pmadd(white, white, total);
      }
      // The tolerance takes in what is faint, and leaves what is twice as strong.
      const Floats raw = pmul(root(total), all(scale));
      const Floats plain = clamped(pmadd(raw, all(own.share), all(-1)), 0, 1);
      const Floats found = pmul(raw, pmadd(plain, all(1 - own.share), all(own.share)));
      const Floats bounded =
          pselect(pcmp_lt(found, all(kWorst)), pmax(found, all(own.tone)), all(kWorst));
      store_some(out + at, pselect(pcmp_eq(load(shown + at), all(0)), all(NAN), bounded),
                 columns - x);
    }
  }
}

}  // namespace

extern const LocalOps kLocalOps{light_sums,   gains,   differ,      total,
                                add_elements, lay_out, features<0>, score};

}  // namespace flawline::simd::FLAWLINE_LEVEL
