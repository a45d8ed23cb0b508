// Inspects one grey or colour image through P/Invoke.
// Build: mcs Inspect.cs. Usage: Inspect.exe RECIPE IMAGE.pgm [ONNX_RUNTIME_LIBRARY [SENSITIVITY]]
using System;
using System.Globalization;
using System.IO;
using System.Runtime.InteropServices;
using System.Text;
using System.Text.RegularExpressions;

static class Flawline
{
    const string Library = "flawline";
    public const int AbiVersion = 1, Pass = 1, Fail = 2;

    public abstract class Handle : SafeHandle
    {
        protected Handle() : base(IntPtr.Zero, true) { }
        public override bool IsInvalid => handle == IntPtr.Zero;
    }
    public sealed class Recipe : Handle
    {
        protected override bool ReleaseHandle() { flawline_recipe_free(handle); return true; }
    }
    public sealed class Classifier : Handle
    {
        protected override bool ReleaseHandle() { flawline_classifier_free(handle); return true; }
    }
    public sealed class Stream : Handle
    {
        protected override bool ReleaseHandle() { flawline_stream_free(handle); return true; }
    }
    public sealed class Result : Handle
    {
        protected override bool ReleaseHandle() { flawline_result_free(handle); return true; }
    }

    // Structs of plain fields are laid out in order, as C does it. One may stop where an earlier
    // header's did, as Options does.
    public struct Box { public int X0, Y0, X1, Y1; }
    public struct Image
    {
        public int Size, Bits;
        public IntPtr Pixels;
        public int Width, Height;
        public long Stride;
        public int Channels, PixelStep;
        public long ChannelStep;
    }
    public struct Options { public int Size, Threads; public IntPtr Cancel, Classifier; }
    public struct OnnxOptions
    {
        public int Size, Provider;
        public IntPtr Library;
        public int Gpu, Threads;
    }
    public struct RecipeInfo
    {
        public int Size, Type, Features, CategoryCount;
        public IntPtr Categories, Network, NetworkSize;
        public int Channels, Bits;
        public IntPtr Backbone, BackboneSize;
    }
    public struct Summary
    {
        public int Size, Verdict;
        public IntPtr Reason;
        public double Coverage;
        public int Width, Height, DefectCount, TileRows, TileColumns;
        public IntPtr Grade;
        public int ViolationCount;
    }
    public struct Health { public int Size, Rows; public double Coverage; public IntPtr Problem; }
    public struct Defect
    {
        public int Size, Kind;
        public Box Box;
        public double X, Y, Score, Contrast, AngleDeg, LengthPx, WidthPx, DiameterPx, AreaPx;
        public double LengthUm, WidthUm, DiameterUm, AreaUm2;
        public IntPtr Path, Crop;
        public int PathPoints, CropWidth, CropHeight;
        public Box CropBox;
        public IntPtr ExpectedCrop;
        public int CropChannels, Shape, Rejected, HasCell, CellRow, CellColumn;
        public IntPtr Zone, Label;
        public double DepthPx, EdgeDistancePx, Confidence, DepthUm;
    }
    public struct Violation
    {
        public int Size, Fails;
        public IntPtr Rule, Message, Unit, Grade, Zone;
        public double Measured, Limit;
        public IntPtr Defects;
        public int DefectCount;
    }
    public struct Tile
    {
        public int Size, Measured;
        public Box Box;
        public IntPtr Probabilities, Predicted;
        public int PredictedCount, Review;
    }

    // Returned text is an IntPtr, because the marshaller would free a string.
    [DllImport(Library)] public static extern uint flawline_abi_version();
    [DllImport(Library)] public static extern IntPtr flawline_last_error();
    [DllImport(Library)] public static extern IntPtr flawline_verdict_name(int verdict);
    [DllImport(Library)] public static extern IntPtr flawline_kind_name(int kind);
    [DllImport(Library)] public static extern int flawline_recipe_load(byte[] path, out Recipe recipe);
    [DllImport(Library)] public static extern int flawline_recipe_describe(Recipe recipe, ref RecipeInfo info);
    [DllImport(Library)] public static extern int flawline_recipe_with_sensitivity(Recipe recipe, double sensitivity, out Recipe copy);
    [DllImport(Library)] public static extern int flawline_onnx_open(Recipe recipe, ref OnnxOptions options, out Classifier classifier);
    [DllImport(Library)] public static extern int flawline_inspect(Recipe recipe, ref Image image, IntPtr ignore, ref Options options, out Result result);
    [DllImport(Library)] public static extern int flawline_stream_open(Recipe recipe, int width, ref Options options, out Stream stream);
    [DllImport(Library)] public static extern int flawline_stream_push(Stream stream, ref Image rows, IntPtr ignore, out int defectCount);
    [DllImport(Library)] public static extern int flawline_stream_health(Stream stream, ref Health health);
    [DllImport(Library)] public static extern int flawline_stream_finish(Stream stream, out Result result);
    [DllImport(Library)] public static extern int flawline_result_summary(Result result, ref Summary summary);
    [DllImport(Library)] public static extern int flawline_result_defect(Result result, int index, ref Defect defect);
    [DllImport(Library)] public static extern int flawline_result_violation(Result result, int index, ref Violation violation);
    [DllImport(Library)] public static extern int flawline_result_tile(Result result, int row, int column, ref Tile tile);
    [DllImport(Library)] static extern void flawline_recipe_free(IntPtr recipe);
    [DllImport(Library)] static extern void flawline_classifier_free(IntPtr classifier);
    [DllImport(Library)] static extern void flawline_stream_free(IntPtr stream);
    [DllImport(Library)] static extern void flawline_result_free(IntPtr result);

    public static byte[] Utf8(string text) => Encoding.UTF8.GetBytes(text + "\0");

    public static string Text(IntPtr utf8)
    {
        int length = 0;
        while (Marshal.ReadByte(utf8, length) != 0) ++length;
        var bytes = new byte[length];
        Marshal.Copy(utf8, bytes, 0, length);
        return Encoding.UTF8.GetString(bytes);
    }

    public static void Check(int status)
    {
        if (status != 0) throw new InvalidOperationException(Text(flawline_last_error()));
    }
}

// Keeps the garbage collector from moving a buffer that the library reads.
sealed class Pinned : IDisposable
{
    GCHandle handle;
    public Pinned(byte[] bytes) { handle = GCHandle.Alloc(bytes, GCHandleType.Pinned); }
    public IntPtr Address => handle.AddrOfPinnedObject();
    public void Dispose() => handle.Free();
}

static class Program
{
    const int BufferRows = 100, MostWholeRows = 1000;

    // Stands in for a camera: reads a binary PGM (grey) or PPM (RGB) file.
    static byte[] ReadPgm(string path, out Flawline.Image image)
    {
        byte[] file = File.ReadAllBytes(path);
        string start = Encoding.ASCII.GetString(file, 0, Math.Min(file.Length, 40));
        Match head = Regex.Match(start, @"^P[56]\s+(\d+)\s+(\d+)\s+(\d+)\s");
        if (!head.Success) throw new InvalidDataException(path + " is not a binary PGM or PPM file");
        int width = int.Parse(head.Groups[1].Value), height = int.Parse(head.Groups[2].Value);
        int depth = int.Parse(head.Groups[3].Value) > 255 ? 2 : 1, channels = file[1] == '6' ? 3 : 1;
        var pixels = new byte[checked(width * height * channels * depth)];
        for (int k = 0; k < pixels.Length; ++k) pixels[k] = file[head.Length + (k ^ (depth - 1))];
        image = new Flawline.Image
        {
            Size = Marshal.SizeOf<Flawline.Image>(),
            Bits = 8 * depth, Width = width, Height = height, Stride = width * channels * depth,
            Channels = channels // For a Bitmap's BGR, point Pixels at the first red and set ChannelStep = -1.
        };
        return pixels;
    }

    static Flawline.Classifier OpenClassifier(Flawline.Recipe recipe, string library)
    {
        using (var path = new Pinned(library == null ? null : Flawline.Utf8(library)))
        {
            var onnx = new Flawline.OnnxOptions { Size = Marshal.SizeOf<Flawline.OnnxOptions>(), Library = path.Address };
            Flawline.Classifier classifier;
            Flawline.Check(Flawline.flawline_onnx_open(recipe, ref onnx, out classifier));
            return classifier;
        }
    }

    static Flawline.Recipe Load(string path, string sensitivity)
    {
        Flawline.Recipe recipe, copy;
        Flawline.Check(Flawline.flawline_recipe_load(Flawline.Utf8(path), out recipe));
        if (sensitivity == null) return recipe;
        using (recipe) Flawline.Check(Flawline.flawline_recipe_with_sensitivity(recipe, double.Parse(sensitivity, CultureInfo.InvariantCulture), out copy));
        return copy;
    }

    // Pushes a buffer at a time, as a line-scan camera gives them. A dead lamp shows long before the verdict.
    static Flawline.Result Scan(Flawline.Recipe recipe, Flawline.Image image, Flawline.Options options)
    {
        Flawline.Stream stream;
        Flawline.Result result;
        Flawline.Check(Flawline.flawline_stream_open(recipe, image.Width, ref options, out stream));
        using (stream)
        {
            var health = new Flawline.Health { Size = Marshal.SizeOf<Flawline.Health>() };
            string problem = "";
            for (int top = 0, found; top < image.Height; top += BufferRows)
            {
                Flawline.Image rows = image;
                rows.Pixels += checked((int)(top * image.Stride));
                rows.Height = Math.Min(BufferRows, image.Height - top);
                Flawline.Check(Flawline.flawline_stream_push(stream, ref rows, IntPtr.Zero, out found));
                Flawline.Check(Flawline.flawline_stream_health(stream, ref health));
                if (problem == "" && (problem = Flawline.Text(health.Problem)) != "") Console.Error.WriteLine("alarm: " + problem);
            }
            Flawline.Check(Flawline.flawline_stream_finish(stream, out result));
        }
        return result;
    }

    static void ReportJudgement(Flawline.Result result, Flawline.Summary summary)
    {
        for (int k = 0; k < summary.DefectCount; ++k)
        {
            var d = new Flawline.Defect { Size = Marshal.SizeOf<Flawline.Defect>() };
            Flawline.Check(Flawline.flawline_result_defect(result, k, ref d));
            if (d.Label == IntPtr.Zero) continue; // only a taught recipe gives one
            Console.WriteLine(FormattableString.Invariant($"label {k} {Flawline.Text(d.Label)} {d.Confidence:G17} {d.Rejected}"));
        }
        for (int k = 0; k < summary.ViolationCount; ++k)
        {
            var violation = new Flawline.Violation { Size = Marshal.SizeOf<Flawline.Violation>() };
            Flawline.Check(Flawline.flawline_result_violation(result, k, ref violation));
            Console.Write($"violation {Flawline.Text(violation.Message)}:");
            for (int n = 0; n < violation.DefectCount; ++n) Console.Write(" " + Marshal.ReadInt32(violation.Defects, 4 * n));
            Console.WriteLine();
        }
        if (summary.Grade != IntPtr.Zero) Console.WriteLine("grade " + Flawline.Text(summary.Grade));
        Console.WriteLine(Flawline.Text(Flawline.flawline_verdict_name(summary.Verdict)) + " " + Flawline.Text(summary.Reason));
    }

    static int Report(Flawline.Result result, Flawline.RecipeInfo info)
    {
        var summary = new Flawline.Summary { Size = Marshal.SizeOf<Flawline.Summary>() };
        Flawline.Check(Flawline.flawline_result_summary(result, ref summary));
        for (int k = 0; k < summary.DefectCount; ++k)
        {
            var d = new Flawline.Defect { Size = Marshal.SizeOf<Flawline.Defect>() };
            Flawline.Check(Flawline.flawline_result_defect(result, k, ref d));
            string kind = Flawline.Text(Flawline.flawline_kind_name(d.Kind));
            Console.WriteLine(FormattableString.Invariant(
                $"{kind} {d.Box.X0} {d.Box.Y0} {d.Box.X1} {d.Box.Y1} {d.Score:G17} {d.LengthPx:G17} {d.WidthPx:G17} {d.AngleDeg:G17}"));
        }
        for (int k = 0; k < summary.TileRows * summary.TileColumns; ++k)
        {
            var tile = new Flawline.Tile { Size = Marshal.SizeOf<Flawline.Tile>() };
            Flawline.Check(Flawline.flawline_result_tile(result, k / summary.TileColumns, k % summary.TileColumns, ref tile));
            for (int c = 0; c < tile.PredictedCount; ++c)
            {
                IntPtr name = Marshal.ReadIntPtr(info.Categories, IntPtr.Size * Marshal.ReadInt32(tile.Predicted, 4 * c));
                Console.WriteLine($"tile {tile.Box.X0} {tile.Box.Y0} {Flawline.Text(name)}");
            }
        }
        ReportJudgement(result, summary);
        return summary.Verdict == Flawline.Pass ? 0 : summary.Verdict == Flawline.Fail ? 1 : 2;
    }

    static int Inspect(string[] args)
    {
        if (args.Length < 2) throw new ArgumentException("usage: Inspect RECIPE IMAGE.pgm [ONNX_RUNTIME_LIBRARY [SENSITIVITY]]");
        if (Flawline.flawline_abi_version() != Flawline.AbiVersion) throw new NotSupportedException("flawline has another ABI");
        Flawline.Image image;
        Flawline.Recipe recipe = Load(args[0], args.Length > 3 ? args[3] : null);
        Flawline.Result result;
        var info = new Flawline.RecipeInfo { Size = Marshal.SizeOf<Flawline.RecipeInfo>() };
        Flawline.Check(Flawline.flawline_recipe_describe(recipe, ref info));
        using (recipe)
        using (var pixels = new Pinned(ReadPgm(args[1], out image)))
        using (var classifier = info.Network == IntPtr.Zero && info.Backbone == IntPtr.Zero ? null : OpenClassifier(recipe, args.Length > 2 ? args[2] : null))
        {
            image.Pixels = pixels.Address;
            var options = new Flawline.Options
            {
                Size = Marshal.SizeOf<Flawline.Options>(),
                Classifier = classifier?.DangerousGetHandle() ?? IntPtr.Zero
            };
            if (image.Height > MostWholeRows) result = Scan(recipe, image, options);
            else Flawline.Check(Flawline.flawline_inspect(recipe, ref image, IntPtr.Zero, ref options, out result));
            using (result) return Report(result, info);
        }
    }

    static int Main(string[] args)
    {
        try { return Inspect(args); }
        catch (Exception error) { Console.Error.WriteLine(error.Message); return 2; }
    }
}
